//go:build linux

package acceptance

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	. "github.com/onsi/gomega"
)

// interceptor may change a request to the engine, or answer it and return true.
type interceptor func(http.ResponseWriter, *http.Request) (answered bool)

// engineProxy passes requests on to the real engine.
func engineProxy(t *testing.T, intercept interceptor) http.Handler {
	dial := openEngine(t).Dialer()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "engine"})
	proxy.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	})
}

// editCreate changes the containers of one role as they are created.
func editCreate(role string, edit func(*container.CreateRequest)) interceptor {
	return func(_ http.ResponseWriter, r *http.Request) bool {
		var request container.CreateRequest
		if strings.HasSuffix(r.URL.Path, "/containers/create") && json.NewDecoder(r.Body).Decode(&request) == nil {
			if request.Labels["kraftchaos.role"] == role {
				edit(&request)
			}
			body, _ := json.Marshal(request)
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		return false
	}
}

// serveSocket returns a value for DOCKER_HOST.
func serveSocket(t *testing.T, engine http.Handler) (host string) {
	g := expectations(t)
	dir, err := os.MkdirTemp("", "engine") //nolint:usetesting // The path of t.TempDir is too long for a socket.
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", dir+"/socket")
	g.Expect(err).NotTo(HaveOccurred())
	server := &http.Server{Handler: engine}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "unix://" + listener.Addr().String()
}

// serveTLS demands a client certificate, and writes what a client needs into certDir.
func serveTLS(t *testing.T, engine http.Handler, certDir string) (host string) {
	server := httptest.NewUnstartedServer(engine)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	expectations(t).Expect(err).NotTo(HaveOccurred())
	certificate := &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}
	for name, block := range map[string]*pem.Block{"ca.pem": certificate, "cert.pem": certificate, "key.pem": {Type: "PRIVATE KEY", Bytes: key}} {
		writeFile(t, filepath.Join(certDir, name), string(pem.EncodeToMemory(block)))
	}
	return "tcp://" + server.Listener.Addr().String()
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	g := expectations(t)
	g.Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
	g.Expect(os.WriteFile(name, []byte(content), 0o755)).To(Succeed())
}
