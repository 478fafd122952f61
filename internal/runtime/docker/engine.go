// Package docker runs each JVM in a container, through testcontainers-go.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// pingLimit matters only if an engine accepts the connection and then hangs; a missing engine fails at once.
const pingLimit = 10 * time.Second

// Runtime is the docker runtime.
type Runtime struct {
	cache        *cache.Cache
	engine       *client.Client
	architecture string
}

// New connects to the engine that testcontainers-go will use. It pings with a plain client,
// since testcontainers-go's own discovery has no deadline, can panic, and caches a failure.
func New(ctx context.Context, cached *cache.Cache) (*Runtime, error) {
	var failures []error
	for _, host := range candidateHosts() {
		engine, version, err := ping(ctx, host)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err == nil {
			return &Runtime{cache: cached, engine: engine, architecture: version.Arch}, nil
		}
		failures = append(failures, err)
	}
	return nil, errmsg.New(fmt.Errorf("%w: no Docker engine answers: %w", runtime.ErrUnavailable, errors.Join(failures...))).
		Try("start Docker, or set DOCKER_HOST to its socket (Colima and Podman need that)")
}

// candidateHosts follows testcontainers-go's order, but a host that the user named is the only one tried.
func candidateHosts() []string {
	settings := testcontainers.ReadConfig().Config
	if named := cmp.Or(settings.TestcontainersHost, os.Getenv("DOCKER_HOST")); named != "" {
		return []string{named}
	}
	hosts := []string{client.DefaultDockerHost}
	if settings.Host != "" {
		hosts = append(hosts, settings.Host)
	}
	home, _ := os.UserHomeDir()
	for _, dir := range []string{
		os.Getenv("XDG_RUNTIME_DIR"),
		filepath.Join(home, ".docker", "run"),
		filepath.Join(home, ".docker", "desktop"),
		filepath.Join("/run/user", strconv.Itoa(os.Getuid())),
	} {
		socket := filepath.Join(dir, "docker.sock")
		if _, err := os.Stat(socket); err == nil && dir != "" {
			hosts = append(hosts, "unix://"+socket)
		}
	}
	return hosts
}

func ping(ctx context.Context, host string) (*client.Client, client.ServerVersionResult, error) {
	engine, err := client.New(client.FromEnv, client.WithHost(host))
	if err != nil {
		return nil, client.ServerVersionResult{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, pingLimit)
	defer cancel()
	version, err := engine.ServerVersion(ctx, client.ServerVersionOptions{})
	if err == nil && version.Os != "linux" {
		err = fmt.Errorf("the engine at %s runs %s containers, not Linux ones", host, version.Os)
	}
	if err != nil {
		_ = engine.Close()
		return nil, version, err
	}
	return engine, version, nil
}

// Name implements runtime.Runtime.
func (*Runtime) Name() string { return "docker" }

// Close implements runtime.Runtime.
func (r *Runtime) Close() { _ = r.engine.Close() }
