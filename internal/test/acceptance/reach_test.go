//go:build linux

package acceptance

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
)

func openCache(t *testing.T) *cache.Cache {
	t.Helper()
	cached, err := cache.Open(io.Discard)
	expectations(t).Expect(err).NotTo(HaveOccurred())
	return cached
}

// pathWith returns a PATH that has only one command.
func pathWith(t *testing.T, command string) string {
	t.Helper()
	program, err := exec.LookPath(command)
	if err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	expectations(t).Expect(os.Symlink(program, filepath.Join(dir, command))).To(Succeed())
	return dir
}

// contextDir returns a folder of the Docker context named "ci".
func contextDir(home, kind string) string {
	return filepath.Join(home, ".docker", "contexts", kind, fmt.Sprintf("%x", sha256.Sum256([]byte("ci"))))
}

func useContext(t *testing.T, home, host string) {
	writeFile(t, filepath.Join(contextDir(home, "meta"), "meta.json"), fmt.Sprintf(`{"Name": "ci", "Endpoints": {"docker": {"Host": %q}}}`, host))
	writeFile(t, filepath.Join(home, ".docker", "config.json"), `{"currentContext": "ci"}`)
}

func TestTheTestAndItsJanitorReachTheConfiguredEngine(t *testing.T) {
	onlyOn(t, harness.Docker)
	type variables = map[string]string
	socketContext := func(t *testing.T, engine http.Handler, home string) variables {
		useContext(t, home, serveSocket(t, engine))
		return nil
	}
	for name, c := range map[string]struct {
		command   string
		configure func(t *testing.T, engine http.Handler, home string) variables
	}{
		"a context with a socket": {"curl", socketContext},
		"a context with Podman":   {"podman", socketContext},
		"a context with TLS": {"docker", func(t *testing.T, engine http.Handler, home string) variables {
			useContext(t, home, serveTLS(t, engine, filepath.Join(contextDir(home, "tls"), "docker")))
			return nil
		}},
		"variables with TLS": {"curl", func(t *testing.T, engine http.Handler, home string) variables {
			return variables{"DOCKER_HOST": serveTLS(t, engine, home), "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": home}
		}},
		"properties with TLS": {"docker", func(t *testing.T, engine http.Handler, home string) variables {
			writeFile(t, filepath.Join(home, ".testcontainers.properties"), "docker.tls.verify=1\ndocker.cert.path="+home+"\ntc.host="+serveTLS(t, engine, home))
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if t.Parallel(); c.command == "podman" && !isPodman(t) {
				t.Skip("the engine is not Podman")
			}
			var created, listed atomic.Bool
			engine := engineProxy(t, func(_ http.ResponseWriter, r *http.Request) bool {
				created.CompareAndSwap(false, strings.HasSuffix(r.URL.Path, "/containers/create"))
				listed.CompareAndSwap(false, strings.Contains(r.URL.Query().Get("filters"), "kraftchaos.cluster="))
				return false
			})
			g, home := expectations(t), t.TempDir()
			// Ryuk is left on. Whether its image can be had or not, it must make no difference.
			all := variables{
				"HOME": home, "PATH": pathWith(t, c.command), "KRAFTCHAOS_CACHE": openCache(t).Dir(),
				"DOCKER_HOST": "", "DOCKER_CONTEXT": "", "DOCKER_CONFIG": "", "TESTCONTAINERS_RYUK_DISABLED": "false",
			}
			maps.Copy(all, c.configure(t, engine, home))
			user := startSubject(t, "uses the network", all)
			user.awaitClusters(1)
			g.Expect(created.Load()).To(BeTrue())
			g.Expect(user.containers()).To(HaveEach(HaveField("Ports", Not(ContainElement(HaveField("PublicPort", Not(BeZero())))))))

			listed.Store(false)
			g.Expect(user.process.Kill()).To(Succeed())
			user.wait()
			g.Eventually(user.all).Should(BeEmpty())
			g.Expect(listed.Load()).To(BeTrue(), "the janitor must ask the same engine")
		})
	}
}

// The container has the engine's socket, and no network, shell or docker command. Killing it leaves no process to clean up.
func TestATestInAContainer(t *testing.T) {
	onlyOn(t, harness.Docker)
	g, inside := expectations(t), footprintOf(t, 0, t.TempDir())
	engine := inside.engine
	socket, isLocal := strings.CutPrefix(engine.DaemonHost(), "unix://")
	if !isLocal {
		t.Skip("this mounts files of the engine's machine")
	}
	self, err := os.Executable()
	g.Expect(err).NotTo(HaveOccurred())
	info, err := os.Stat(socket)
	g.Expect(err).NotTo(HaveOccurred())
	binds := []string{socket + ":/var/run/docker.sock", self + ":/test:ro", openCache(t).Dir() + ":/cache", t.TempDir() + ":/tmp"}
	libraries, _ := filepath.Glob("/lib*")
	for _, dir := range append(libraries, "/usr/lib") {
		binds = append(binds, dir+":"+dir+":ro")
	}
	created, err := engine.ContainerCreate(t.Context(), client.ContainerCreateOptions{
		Config: &container.Config{
			Image: importImage(t, "empty"), User: strconv.Itoa(os.Getuid()), OpenStdin: true, WorkingDir: "/tmp",
			Entrypoint: []string{"/test", "-test.v", "-test.run=^TestSubject$"},
			Env: []string{
				subjectVariable + "=survives a leader crash", "KRAFTCHAOS_CACHE=/cache", "KRAFTCHAOS_RUNTIME=docker",
				"KRAFTCHAOS_IMAGE=" + os.Getenv("KRAFTCHAOS_IMAGE"), "KRAFTCHAOS_KAFKA=" + os.Getenv("KRAFTCHAOS_KAFKA"),
			},
		},
		HostConfig: &container.HostConfig{NetworkMode: "none", Binds: binds, GroupAdd: []string{fmt.Sprint(info.Sys().(*syscall.Stat_t).Gid)}},
	})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		g.Expect(engine.ContainerRemove(context.WithoutCancel(t.Context()), created.ID, client.ContainerRemoveOptions{Force: true})).Error().NotTo(HaveOccurred())
	})
	streams, err := engine.ContainerAttach(t.Context(), created.ID, client.ContainerAttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	g.Expect(err).NotTo(HaveOccurred())
	defer streams.Close()
	output := gbytes.NewBuffer()
	go func() {
		_, _ = stdcopy.StdCopy(output, output, streams.Reader)
		_ = output.Close()
	}()
	g.Expect(engine.ContainerStart(t.Context(), created.ID, client.ContainerStartOptions{})).Error().NotTo(HaveOccurred())
	g.Eventually(output).WithTimeout(3 * waitLimit).Should(gbytes.Say(readyLine))
	inside.label = string(regexp.MustCompile(`(?m)^owner (\S+)`).FindSubmatch(output.Contents())[1])
	g.Expect(inside.all()).To(ContainElements(HavePrefix("running container "), HavePrefix("volume ")))

	g.Expect(engine.ContainerKill(t.Context(), created.ID, client.ContainerKillOptions{Signal: "KILL"})).Error().NotTo(HaveOccurred())
	g.Eventually(inside.running).Should(BeEmpty())
	if isPodman(t) {
		// Podman keeps a named volume, and a sweep takes one from another machine only after an hour.
		g.Eventually(inside.containers).Should(BeEmpty())
		named := slices.IndexFunc(inside.volumes, func(name string) bool { return strings.HasPrefix(name, "kraftchaos-") })
		g.Expect(engine.VolumeRemove(t.Context(), inside.volumes[named], client.VolumeRemoveOptions{})).Error().NotTo(HaveOccurred())
	}
	g.Eventually(inside.all).Should(BeEmpty())
	g.Expect(control.Sweep(t.Context())).Error().NotTo(HaveOccurred())
	g.Expect(inside.all()).To(BeEmpty())
}
