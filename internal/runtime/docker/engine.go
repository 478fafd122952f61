// Package docker runs each JVM in a container, on Docker or Podman.
//
// It uses the client of testcontainers-go directly. Containers made that way need no Ryuk,
// which cannot start on some engines and can only be turned off for the whole process.
package docker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// pingLimit matters only if an engine accepts the connection and then hangs; a missing engine fails at once.
const pingLimit = 10 * time.Second

// ErrNoEngine means that this machine runs no engine for Linux containers.
var ErrNoEngine = fmt.Errorf("%w: no Docker engine answers", runtime.ErrUnavailable)

// Runtime is the docker runtime.
type Runtime struct {
	cache    *cache.Cache
	engine   *client.Client
	endpoint endpoint
	// product is the engine's name and version.
	product      string
	podman       bool
	architecture string
}

// New connects to the first engine that answers.
func New(ctx context.Context, cached *cache.Cache) (*Runtime, error) {
	candidates, err := candidateEndpoints(testcontainers.ReadConfig())
	if err != nil {
		return nil, err
	}
	var tried []string
	var broken error
	for _, candidate := range candidates {
		r := &Runtime{cache: cached, endpoint: candidate}
		err := r.connect(ctx)
		if err == nil {
			return r, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if absent, ok := errors.AsType[absentError](err); ok {
			tried = append(tried, fmt.Sprintf("%s: %s", candidate, absent))
		} else if broken == nil {
			broken = errmsg.New(fmt.Errorf("cannot use the engine at %s: %w", candidate, err)).With("certificates", candidate.certDir).
				Try("check that docker version works for this user, or set DOCKER_HOST to another engine")
		}
	}
	if broken != nil {
		return nil, broken
	}
	return nil, errmsg.New(ErrNoEngine).With("tried", strings.Join(slices.Compact(tried), "\n")).
		Try("start Docker or Podman's socket, or set DOCKER_HOST")
}

// absentError means that an endpoint has no engine, rather than one that fails.
type absentError string

func (e absentError) Error() string { return string(e) }

// connect pings with a plain client first, since the discovery in testcontainers-go caches a failure for the whole process.
func (r *Runtime) connect(ctx context.Context) error {
	if strings.HasPrefix(r.endpoint.host, "ssh://") {
		return errors.New("ssh:// is not supported; forward the engine's socket with ssh -L, and set DOCKER_HOST to that")
	}
	secure, err := r.endpoint.tlsConfig()
	if err != nil {
		return err
	}
	// With HTTP/2 the transport makes up a TLS config, and the client then takes every engine for one behind TLS.
	transport := &http.Transport{TLSClientConfig: secure, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(true)
	options := []client.Opt{
		client.WithHTTPClient(&http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}),
		client.WithHost(r.endpoint.host), client.WithAPIVersionFromEnv(),
	}
	if r.engine, err = client.New(options...); err != nil {
		return err
	}
	if err := r.identify(ctx); err != nil {
		r.Close()
		return err
	}
	if r.endpoint.knownToTestcontainers {
		// Its client adds the session headers that Testcontainers Desktop and Cloud read.
		tryTestcontainers(ctx, func(ctx context.Context) {
			if theirs, err := testcontainers.NewDockerClientWithOpts(ctx, options...); err == nil {
				r.Close()
				r.engine = theirs.Client
			}
		})
	}
	return nil
}

func (r *Runtime) identify(ctx context.Context) error {
	ctx, cancel := await.Within(ctx, pingLimit)
	defer cancel()
	// A remote engine that is down is a failure, since someone configured it.
	if !strings.HasPrefix(r.endpoint.host, "tcp://") {
		connection, err := r.engine.Dialer()(ctx)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
			return absentError("nothing listens there")
		}
		if err != nil {
			return err
		}
		_ = connection.Close()
	}
	version, err := r.engine.ServerVersion(ctx, client.ServerVersionOptions{})
	if err != nil {
		return err
	}
	if version.Os != "linux" {
		return absentError("it runs " + version.Os + " containers, not Linux ones")
	}
	r.architecture, r.product = version.Arch, "Docker "+version.Version
	if r.podman = slices.ContainsFunc(version.Components, func(c system.ComponentVersion) bool { return strings.HasPrefix(c.Name, "Podman") }); r.podman {
		r.product = "Podman " + version.Version
	}
	return nil
}

// tryTestcontainers makes a call that we can do without. The call may start the discovery in testcontainers-go, which
// panics on some settings. It also caches its result for the user's own containers, so the caller must not cancel it.
func tryTestcontainers(ctx context.Context, call func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pingLimit)
	defer cancel()
	defer func() { _ = recover() }()
	call(ctx)
}

// Name implements runtime.Runtime.
func (*Runtime) Name() string { return "docker" }

// Close implements runtime.Runtime.
func (r *Runtime) Close() { _ = r.engine.Close() }
