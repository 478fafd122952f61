package docker

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// endpoint is a place where an engine may listen.
type endpoint struct {
	host string
	// source names the setting that gave the host. It is empty for a well-known socket.
	source string
	// certDir holds ca.pem, cert.pem and key.pem, or some of them. It is empty without TLS.
	certDir    string
	skipVerify bool
	// knownToTestcontainers is false for the places where testcontainers-go does not look.
	knownToTestcontainers bool
}

func (e endpoint) String() string {
	if e.source == "" {
		return e.host
	}
	return e.host + " from " + e.source
}

const propertiesFile = ".testcontainers.properties"

// candidateEndpoints lists where to look, in order. An engine that a variable or tc.host names is the only one tried.
func candidateEndpoints(settings testcontainers.TestcontainersConfig) ([]endpoint, error) {
	home, _ := os.UserHomeDir()
	configDir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	at := func(host, source string) endpoint {
		found := endpoint{host: host, source: source, knownToTestcontainers: true}
		certDir, verify := os.Getenv(client.EnvOverrideCertPath), os.Getenv(client.EnvTLSVerify) != ""
		switch {
		case !strings.HasPrefix(host, "tcp://"):
		case settings.Config.TLSVerify == 1:
			found.certDir = cmp.Or(settings.Config.CertPath, certDir, configDir)
		case verify || certDir != "" || os.Getenv("DOCKER_TLS") != "":
			found.certDir, found.skipVerify = cmp.Or(certDir, configDir), !verify
		}
		return found
	}
	if host := settings.Config.TestcontainersHost; host != "" {
		return []endpoint{at(host, "tc.host in "+propertiesFile)}, nil
	}
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return []endpoint{at(host, client.EnvOverrideHost)}, nil
	}

	var candidates []endpoint
	named := os.Getenv("DOCKER_CONTEXT")
	if name := cmp.Or(named, currentContext(configDir)); name != "" && name != "default" {
		found, err := readContext(configDir, name)
		// A current context that cannot be read is ignored: it may be left over from an engine that was uninstalled.
		switch {
		case named != "" && err != nil:
			return nil, err
		case named != "":
			return []endpoint{found}, nil
		case err == nil:
			candidates = append(candidates, found)
		}
	}
	candidates = append(candidates, at(client.DefaultDockerHost, ""))
	if host := settings.Config.Host; host != "" {
		candidates = append(candidates, at(host, "docker.host in "+propertiesFile))
	}
	runDir := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), userRunDir())
	for _, host := range existingSockets("docker.sock", runDir, filepath.Join(home, ".docker", "run"), filepath.Join(home, ".docker", "desktop"), userRunDir()) {
		candidates = append(candidates, at(host, ""))
	}
	if host := os.Getenv("CONTAINER_HOST"); host != "" {
		candidates = append(candidates, endpoint{host: host, source: "CONTAINER_HOST"})
	}
	for _, host := range append(existingSockets("podman/podman.sock", runDir, "/run"), existingSockets("podman/podman-machine-default-api.sock", os.TempDir())...) {
		candidates = append(candidates, endpoint{host: host})
	}
	return candidates, nil
}

func userRunDir() string { return filepath.Join("/run/user", strconv.Itoa(os.Getuid())) }

// existingSockets leaves out sockets in folders that this user cannot enter, such as that of root's Podman.
func existingSockets(name string, dirs ...string) (hosts []string) {
	for _, dir := range dirs {
		socket := filepath.Join(dir, name)
		if _, err := os.Stat(socket); err == nil {
			hosts = append(hosts, "unix://"+socket)
		}
	}
	return hosts
}

func currentContext(configDir string) string {
	var config struct{ CurrentContext string }
	// The docker command also goes on without a config file that it cannot read.
	_ = readJSON(filepath.Join(configDir, "config.json"), &config)
	return config.CurrentContext
}

// readContext reads what docker context create wrote.
func readContext(configDir, name string) (endpoint, error) {
	var meta struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	if err := readJSON(filepath.Join(configDir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return endpoint{}, errmsg.New(fmt.Errorf("read Docker context %q: %w", name, err)).Try("set DOCKER_CONTEXT to a name from docker context ls, or unset it")
	}
	found := endpoint{host: meta.Endpoints.Docker.Host, source: fmt.Sprintf("Docker context %q", name)}
	certDir := filepath.Join(configDir, "contexts", "tls", id, "docker")
	if _, err := os.Stat(certDir); strings.HasPrefix(found.host, "tcp://") && (err == nil || meta.Endpoints.Docker.SkipTLSVerify) {
		found.certDir, found.skipVerify = certDir, meta.Endpoints.Docker.SkipTLSVerify
	}
	return found, nil
}

func readJSON[T any](file string, into *T) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, into)
}

// tlsConfig returns nil for an endpoint without TLS.
func (e endpoint) tlsConfig() (*tls.Config, error) {
	if e.certDir == "" {
		return nil, nil
	}
	config := &tls.Config{InsecureSkipVerify: e.skipVerify}
	switch authority, err := os.ReadFile(filepath.Join(e.certDir, "ca.pem")); {
	case err == nil:
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("ca.pem in %s holds no certificate", e.certDir)
		}
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	switch own, err := tls.LoadX509KeyPair(filepath.Join(e.certDir, "cert.pem"), filepath.Join(e.certDir, "key.pem")); {
	case err == nil:
		config.Certificates = []tls.Certificate{own}
	case !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("load cert.pem and key.pem in %s: %w", e.certDir, err)
	}
	return config, nil
}
