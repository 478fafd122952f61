//go:build linux

package acceptance

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	goruntime "runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors": [{"code": %q, "message": %q}]}`, code, message)
}

func limitPulls(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/v2/" {
		// Without this, Podman retries for minutes.
		w.Header().Set("Retry-After", "0")
		refuse(w, http.StatusTooManyRequests, "TOOMANYREQUESTS", "You have reached your pull rate limit")
	}
}

// refuseLayer serves an image's manifest and config, but not its only layer.
func refuseLayer(w http.ResponseWriter, r *http.Request) {
	const kind = "application/vnd.docker."
	digest := func(content string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))) }
	config := fmt.Sprintf(`{"os": "linux", "architecture": %q, "rootfs": {"type": "layers", "diff_ids": [%q]}}`, goruntime.GOARCH, digest("layer"))
	manifest := fmt.Sprintf(`{"schemaVersion": 2, "mediaType": "%[1]sdistribution.manifest.v2+json",
		"config": {"mediaType": "%[1]scontainer.image.v1+json", "size": %d, "digest": %q},
		"layers": [{"mediaType": "%[1]simage.rootfs.diff.tar.gzip", "size": 5, "digest": %[4]q}]}`, kind, len(config), digest(config), digest("layer"))
	switch {
	case strings.Contains(r.URL.Path, "/manifests/"):
		w.Header().Set("Content-Type", kind+"distribution.manifest.v2+json")
		w.Header().Set("Docker-Content-Digest", digest(manifest))
		fmt.Fprint(w, manifest)
	case strings.HasSuffix(r.URL.Path, digest(config)):
		fmt.Fprint(w, config)
	case r.URL.Path != "/v2/":
		refuse(w, http.StatusForbidden, "DENIED", "this layer is blocked")
	}
}

// serveRegistry listens on loopback. Podman speaks plain HTTP only to an address in its configuration.
func serveRegistry(t *testing.T, registry http.HandlerFunc) *httptest.Server {
	address := os.Getenv("KRAFTCHAOS_TEST_REGISTRY")
	if address == "" && isPodman(t) {
		t.Skip("make test-podman runs this")
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", cmp.Or(address, "127.0.0.1:0"))
	expectations(t).Expect(err).NotTo(HaveOccurred())
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: registry}}
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func imageAt(registry *httptest.Server) string {
	return registry.Listener.Addr().String() + "/kafka:4.4.0"
}

func TestAnImageThatCannotBePulledIsNamed(t *testing.T) {
	onlyOn(t, harness.Docker)
	// Engines word the causes differently.
	for name, c := range map[string]struct {
		registry http.HandlerFunc
		cause    string
	}{
		"the registry lacks it":        {http.NotFound, "404|not found"},
		"the registry is down":         {nil, "connection refused"},
		"the registry limits pulls":    {limitPulls, "the registry limits your pulls"},
		"the registry refuses a layer": {refuseLayer, "this layer is blocked|403"},
	} {
		t.Run(name, func(t *testing.T) {
			registry := serveRegistry(t, c.registry)
			if c.registry == nil {
				registry.Close()
			}
			t.Setenv("KRAFTCHAOS_IMAGE", imageAt(registry))
			expectations(t).Expect(failToStart(t, harness.Config{Runtime: harness.Docker})).
				To(And(Not(MatchError(harness.ErrNoRuntime)), explain("get image "+imageAt(registry), "KRAFTCHAOS_IMAGE"), MatchError(MatchRegexp(c.cause))))
		})
	}
}

func TestARefusedPullIsNotHidden(t *testing.T) {
	onlyOn(t, harness.Docker)
	g, registry := expectations(t), serveRegistry(t, limitPulls)
	t.Setenv("KRAFTCHAOS_IMAGE", imageAt(registry))
	g.Expect(startSubject(t, "may skip", nil).wait()).To(And(ContainSubstring("--- FAIL"), ContainSubstring("the registry limits your pulls")))
	if !isPodman(t) {
		g.Expect(control.Examine(t.Context(), "docker", "", openCache(t))).
			To(ContainElement(HaveField("Problem", MatchError(ContainSubstring("get image "+imageAt(registry))))))
	}
}
