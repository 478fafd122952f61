package docker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

const (
	// engineLimit bounds a call that creates something. Such a call ignores the caller's
	// context: the engine would finish it anyway, too late for the clean-up.
	engineLimit = 2 * time.Minute
	// connectLimit allows for port forwarders that need some seconds.
	connectLimit = 20 * time.Second
	// exitLimit is how long the containers get to exit and deliver their last output, before they are removed by force.
	exitLimit = 10 * time.Second
)

type site struct {
	*resources
	// name is shared by the network, the volume and the sidecar. It is also the sidecar's host name.
	name      string
	container testcontainers.Container
	sidecar   *agent.Sidecar

	launched atomic.Int64
	// running counts the goroutines that follow a container. They give up once following is cancelled.
	running       sync.WaitGroup
	following     context.Context
	stopFollowing context.CancelFunc
}

// Open implements runtime.Runtime.
func (r *Runtime) Open(ctx context.Context, name string, serveClient func(int, net.Conn)) (runtime.Site, error) {
	if err := sweep(ctx, r.engine); err != nil {
		return nil, err
	}
	image, err := r.sidecarImage(ctx)
	if err != nil {
		return nil, err
	}
	s := &site{resources: r.newResources(name), name: "kraftchaos-" + name}
	s.following, s.stopFollowing = context.WithCancel(context.Background())
	token := rand.Text()
	if err = s.startSidecar(ctx, image, token); err == nil {
		err = s.connectSidecar(ctx, token, serveClient)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return await.Within(context.WithoutCancel(ctx), engineLimit)
}

var controlPort = network.MustParsePort(strconv.Itoa(agent.ControlPort) + "/tcp")

func (s *site) startSidecar(ctx context.Context, image, token string) (err error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	if _, err := s.engine.NetworkCreate(ctx, s.name, client.NetworkCreateOptions{Labels: s.labels(roleSidecar)}); err != nil {
		return errmsg.New(fmt.Errorf("create the cluster's network: %w", err)).
			Try("run fewer clusters at once, or free address pools with docker network prune")
	}
	s.container, err = s.create(ctx, roleSidecar, testcontainers.ContainerRequest{
		Image:        image,
		Name:         s.name,
		Entrypoint:   []string{"/" + sidecarProgram},
		Env:          map[string]string{agent.TokenVariable: token},
		Networks:     []string{s.name},
		ExposedPorts: []string{controlPort.String()},
	}, func(config *container.Config) {
		config.Hostname = s.name
	}, func(host *container.HostConfig) {
		host.NetworkMode = container.NetworkMode(s.name)
		host.PortBindings = network.PortMap{controlPort: {{HostIP: netip.AddrFrom4([4]byte{127, 0, 0, 1})}}}
	})
	if err == nil {
		err = s.container.Start(ctx)
	}
	if err != nil {
		return fmt.Errorf("start the sidecar: %w", err)
	}
	return nil
}

// create makes an unprivileged container that has the cluster's volume.
func (s *site) create(ctx context.Context, role string, request testcontainers.ContainerRequest,
	configure func(*container.Config), configureHost func(*container.HostConfig),
) (testcontainers.Container, error) {
	request.Labels = s.labels(role)
	request.ConfigModifier = func(config *container.Config) {
		config.User = fmt.Sprintf("%d:%d", userID, userID)
		config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
		configure(config)
	}
	request.HostConfigModifier = func(host *container.HostConfig) {
		host.CapDrop = []string{"ALL"}
		host.Mounts = []mount.Mount{{
			Type: mount.TypeVolume, Source: s.name, Target: agent.SidecarDir,
			VolumeOptions: &mount.VolumeOptions{Labels: s.labels(roleSidecar), NoCopy: role != roleSidecar},
		}}
		configureHost(host)
	}
	created, err := testcontainers.GenericContainer(ctx, testcontainers.GenericContainerRequest{
		ContainerRequest: request,
		Logger:           nopLogger{},
	})
	if err != nil && strings.Contains(err.Error(), "reaper") {
		err = errmsg.New(err).Try("set TESTCONTAINERS_RYUK_DISABLED=true; kraftchaos cleans up without Ryuk")
	}
	return created, err
}

func (s *site) connectSidecar(ctx context.Context, token string, serveClient func(int, net.Conn)) error {
	connecting, cancel := await.Within(ctx, connectLimit)
	defer cancel()
	err := await.For(connecting, "the sidecar's published port", func(ctx context.Context) error {
		found, err := s.container.Inspect(ctx)
		if err != nil {
			return err
		}
		if !found.State.Running {
			return await.Final(fmt.Errorf("the sidecar exited with code %d", found.State.ExitCode))
		}
		published := found.NetworkSettings.Ports[controlPort]
		if len(published) == 0 {
			return errors.New("no port is published")
		}
		s.sidecar, err = agent.DialSidecar(ctx, net.JoinHostPort("127.0.0.1", published[0].HostPort), token, serveClient)
		return err
	})
	if err != nil && ctx.Err() == nil {
		return errmsg.New(fmt.Errorf("reach the sidecar: %w", err)).
			Try("if the engine is remote or this test runs in a container, its loopback is out of reach: set KRAFTCHAOS_RUNTIME=local")
	}
	return err
}

func (s *site) Agent() *agent.Client         { return s.sidecar.Agent }
func (s *site) Network() (name, host string) { return s.name, s.name }
func (s *site) Lost() <-chan struct{}        { return s.sidecar.Lost() }

// Subnet can be the same for every cluster, as each has a network namespace of its own.
func (*site) Subnet() kraft.Subnet { return 1 }

func (s *site) Dial(ctx context.Context, address string) (net.Conn, error) {
	return s.sidecar.Dial(ctx, address)
}

func (s *site) Share(file string) (string, error) {
	name := cache.Key(file) + "-" + filepath.Base(file)
	if err := s.sidecar.Upload(file, name); err != nil {
		return "", fmt.Errorf("copy %s to the sidecar: %w", file, err)
	}
	return path.Join(agent.SidecarDir, name), nil
}

// Close ends the sidecar first, because the kernel then kills every JVM in its PID namespace.
func (s *site) Close() error {
	if s.sidecar != nil {
		s.sidecar.Close()
	}
	defer s.stopFollowing()
	defer time.AfterFunc(exitLimit, s.stopFollowing).Stop()
	s.running.Wait()
	terminate(s.container)
	return s.release()
}

// terminate lets testcontainers-go release what it holds for a container, such as its
// connection to Ryuk. An error is ignored, because release tries again and reports it.
func terminate(created testcontainers.Container) {
	ctx, cancel := context.WithTimeout(context.Background(), removeLimit)
	defer cancel()
	_ = testcontainers.TerminateContainer(created, testcontainers.StopContext(ctx), testcontainers.StopTimeout(0))
}

// nopLogger keeps testcontainers-go out of the test's output.
type nopLogger struct{}

func (nopLogger) Printf(string, ...any) {}
