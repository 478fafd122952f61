package janitor

import (
	"errors"
	"os"
	"os/exec"
	"strings"
)

// Engine says how to reach a container engine.
type Engine struct {
	// Host has the form of DOCKER_HOST.
	Host   string
	Podman bool
	// CertDir holds ca.pem, cert.pem and key.pem. It is empty without TLS.
	CertDir    string
	SkipVerify bool
}

// ForContainers starts a janitor that removes the containers, volumes and networks with a label.
// It needs the docker, podman or curl command; see WarnIfMissing.
func ForContainers(engine Engine, label string) *Janitor {
	for _, tool := range []struct {
		name, script string
		fits         bool
		variables    []string
	}{
		{"docker", removeContainers, true, engine.dockerVariables()},
		{"curl", removeContainersWithCurl, removeContainersWithCurl != "", engine.curlVariables()},
		// The podman command speaks only Podman's own API.
		{"podman", removeContainers, engine.Podman && engine.CertDir == "", []string{"CONTAINER_HOST=" + engine.Host, "CONTAINER_CONNECTION="}},
	} {
		if program, err := exec.LookPath(tool.name); err == nil && tool.fits {
			return start(tool.script, append(tool.variables, "JANITOR_CLI="+program, "JANITOR_LABEL="+label)...)
		}
	}
	return &Janitor{cancel: func() {}, missing: errors.New("found no docker, podman or curl command for this engine")}
}

// WarnIfMissing logs a warning if there is no janitor. Call it before creating something that the engine will not remove by itself.
func (j *Janitor) WarnIfMissing() {
	if j.missing != nil {
		warn(j.missing)
	}
}

// dockerVariables overrides every variable that could lead the command to another engine.
func (e Engine) dockerVariables() []string {
	secure := e.CertDir != ""
	return []string{
		"DOCKER_HOST=" + e.Host, "DOCKER_CONTEXT=", "DOCKER_CERT_PATH=" + e.CertDir,
		"DOCKER_TLS=" + when(secure, "1"), "DOCKER_TLS_VERIFY=" + when(secure && !e.SkipVerify, "1"),
		// The docker command may be a script that runs podman.
		"CONTAINER_HOST=" + e.Host,
	}
}

func (e Engine) curlVariables() []string {
	scheme, address, _ := strings.Cut(e.Host, "://")
	url, certs := "http://"+address, os.DevNull
	switch {
	case scheme == "unix":
		url = "http://localhost"
	case e.CertDir != "":
		url, certs = "https://"+address, e.CertDir
	}
	return []string{
		"JANITOR_URL=" + strings.TrimSuffix(url, "/"), "JANITOR_SOCKET=" + when(scheme == "unix", address),
		"JANITOR_CERTS=" + certs, "JANITOR_INSECURE=" + when(e.SkipVerify, "--insecure"),
	}
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
