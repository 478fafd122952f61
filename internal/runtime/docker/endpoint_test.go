//go:build unix

package docker

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/moby/moby/client"
	. "github.com/onsi/gomega"
	"github.com/testcontainers/testcontainers-go"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
)

// newHome returns an empty home folder, and clears the variables that name an engine.
func newHome(t *testing.T) string {
	home := t.TempDir()
	for _, name := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "CONTAINER_HOST"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("XDG_RUNTIME_DIR", home)
	return home
}

func TestTheOrderOfEndpoints(t *testing.T) {
	g, home := NewWithT(t), newHome(t)
	for name, content := range map[string]string{
		".docker/config.json": `{"currentContext": "colima"}`, "docker.sock": "", "podman/podman.sock": "",
		fmt.Sprintf(".docker/contexts/meta/%x/meta.json", sha256.Sum256([]byte("colima"))): `{"Endpoints": {"docker": {"Host": "unix:///colima"}}}`,
	} {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(home, name), []byte(content), 0o644)).To(Succeed())
	}
	var settings testcontainers.TestcontainersConfig
	hosts := func() (hosts []string) {
		candidates, err := candidateEndpoints(settings)
		g.Expect(err).NotTo(HaveOccurred())
		for _, candidate := range candidates {
			hosts = append(hosts, candidate.host)
		}
		return hosts
	}
	settings.Config.Host = "tcp://property"
	g.Expect(hosts()[:4]).To(Equal([]string{"unix:///colima", client.DefaultDockerHost, "tcp://property", "unix://" + home + "/docker.sock"}))
	g.Expect(hosts()).To(ContainElement("unix://" + home + "/podman/podman.sock"))

	t.Setenv("DOCKER_CONTEXT", "default")
	g.Expect(hosts()[0]).To(Equal(client.DefaultDockerHost))
	t.Setenv("DOCKER_CONTEXT", "colima")
	g.Expect(hosts()).To(Equal([]string{"unix:///colima"}))
	t.Setenv("DOCKER_CONTEXT", "misspelt")
	g.Expect(candidateEndpoints(settings)).Error().To(MatchError(ContainSubstring(`read Docker context "misspelt"`)))

	t.Setenv("DOCKER_HOST", "tcp://variable")
	t.Setenv("DOCKER_TLS_VERIFY", "1")
	g.Expect(candidateEndpoints(settings)).To(Equal([]endpoint{{host: "tcp://variable", source: "DOCKER_HOST", certDir: home + "/.docker", knownToTestcontainers: true}}))
	settings.Config.TestcontainersHost = "tcp://cloud"
	g.Expect(hosts()).To(Equal([]string{"tcp://cloud"}))
}

func TestAnEngineThatFailsIsNotAMissingOne(t *testing.T) {
	if testcontainers.ReadConfig().Config.TestcontainersHost != "" {
		t.Skip("tc.host overrides DOCKER_HOST")
	}
	g, home := NewWithT(t), newHome(t)
	untrusted, down := httptest.NewTLSServer(http.NotFoundHandler()), httptest.NewServer(nil)
	defer untrusted.Close()
	down.Close()
	t.Setenv("DOCKER_TLS_VERIFY", "1")
	for host, cause := range map[string]string{
		"tcp://" + untrusted.Listener.Addr().String(): "failed to verify certificate",
		"tcp://" + down.Listener.Addr().String():      "from DOCKER_HOST",
		"ssh://127.0.0.1":                             "ssh:// is not supported",
	} {
		t.Setenv("DOCKER_HOST", host)
		g.Expect(New(t.Context(), nil)).Error().To(And(MatchError(ContainSubstring(cause)), Not(MatchError(runtime.ErrUnavailable))))
	}
	t.Setenv("DOCKER_HOST", "unix:///nonexistent/"+filepath.Base(home))
	g.Expect(New(t.Context(), nil)).Error().To(MatchError(runtime.ErrUnavailable))
}
