package docker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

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
	// connectLimit is how long a started sidecar gets to answer.
	connectLimit = 20 * time.Second
	// exitLimit is how long the containers get to exit and deliver their last output, before they are removed by force.
	exitLimit = 10 * time.Second
)

type site struct {
	*resources
	// name is shared by the network and the sidecar. It is also the sidecar's host name.
	name      string
	sidecarID string
	sidecar   *agent.Sidecar
	podman    bool
	// joins is the network of another site that the sidecar starts on. It is empty for a cluster's own site.
	joins string
	// network runs once, in OpenNetwork or in Close, so that no network is created after the clean-up.
	network    sync.Once
	networkErr error
	// second is the same for OpenAddresses.
	second    sync.Once
	secondErr error
	addresses [2]netip.Addr
	// ownDNS marks a pod whose sidecar is its DNS server.
	ownDNS bool

	launched atomic.Int64
	// running counts the goroutines that follow a container. They give up once following is cancelled.
	running       sync.WaitGroup
	following     context.Context
	stopFollowing context.CancelFunc
}

// Open implements runtime.Runtime.
func (r *Runtime) Open(ctx context.Context, name string, serveClient func(int, net.Conn)) (runtime.Site, error) {
	s, err := r.openSite(ctx, name, "", false, serveClient)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (r *Runtime) openSite(ctx context.Context, name, joins string, ownDNS bool, serveClient func(int, net.Conn)) (*site, error) {
	if err := sweep(ctx, r.engine); err != nil {
		return nil, err
	}
	image, err := r.sidecarImage(ctx)
	if err != nil {
		return nil, err
	}
	s := &site{resources: r.newResources(name), name: "kraftchaos-" + name, podman: r.podman, joins: joins, ownDNS: ownDNS}
	s.following, s.stopFollowing = context.WithCancel(context.Background())
	if err := s.startSidecar(ctx, image, serveClient); err != nil {
		return nil, errors.Join(fmt.Errorf("start the sidecar: %w", err), s.Close())
	}
	return s, nil
}

func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return await.Within(context.WithoutCancel(ctx), engineLimit)
}

func (s *site) startSidecar(ctx context.Context, image string, serveClient func(int, net.Conn)) error {
	creating, cancel := uninterrupted(ctx)
	defer cancel()
	if err := s.createSidecar(creating, image); err != nil {
		return err
	}
	streams, err := attach(creating, s.engine, s.sidecarID)
	if err != nil {
		return explainAttach(creating, s.engine, s.sidecarID, err)
	}
	if _, err := s.engine.ContainerStart(creating, s.sidecarID, client.ContainerStartOptions{}); err != nil {
		_ = streams.Close()
		return err
	}
	connecting, cancel := await.Within(ctx, connectLimit)
	defer cancel()
	if s.sidecar, err = agent.Connect(connecting, streams, serveClient); err != nil && ctx.Err() == nil {
		return errmsg.New(err).With("it said", streams.errorOutput()).
			Try("check that the engine can run containers, or set KRAFTCHAOS_RUNTIME=local")
	}
	return err
}

func (s *site) createSidecar(ctx context.Context, image string) (err error) {
	// The engine removes a volume without a name together with the last container that uses it.
	volume := mount.Mount{Type: mount.TypeVolume, Target: agent.SidecarDir, VolumeOptions: &mount.VolumeOptions{Labels: s.labels(roleSidecar)}}
	networkMode := container.NetworkMode(network.NetworkNone)
	if s.podman {
		// Podman ignores the labels of a mount, and cannot connect a container that started with no network.
		volume.Source, networkMode = s.name, network.NetworkBridge
		s.janitor.WarnIfMissing()
		if _, err := s.engine.VolumeCreate(ctx, client.VolumeCreateOptions{Name: s.name, Labels: s.labels(roleSidecar)}); err != nil {
			return fmt.Errorf("create its volume: %w", err)
		}
	}
	var hosts []string
	if s.joins != "" {
		// Podman and Docker Desktop have this name anyway.
		if networkMode = container.NetworkMode(s.joins); !s.podman {
			hosts = []string{"host.docker.internal:host-gateway"}
		}
	}
	host := container.HostConfig{
		NetworkMode: networkMode,
		ExtraHosts:  hosts,
		Mounts:      []mount.Mount{volume},
		// The output is all the clients' traffic, which must not fill the engine's disk.
		LogConfig: container.LogConfig{Type: "none"},
	}
	if s.ownDNS {
		useOwnDNS(&host)
	}
	s.sidecarID, err = s.create(ctx, roleSidecar, s.name, container.Config{
		Image:      image,
		Hostname:   s.name,
		Entrypoint: []string{"/" + sidecarProgram},
		// The input closes when this process detaches or dies, and that ends the sidecar.
		OpenStdin: true, StdinOnce: true, AttachStdin: true,
	}, host)
	return err
}

// create makes an unprivileged container. The engine removes it when it exits, even if this process is dead by then.
func (s *site) create(ctx context.Context, role, name string, config container.Config, host container.HostConfig) (id string, err error) {
	config.Labels = s.labels(role)
	config.User = fmt.Sprintf("%d:%d", userID, userID)
	config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	host.CapDrop, host.AutoRemove = []string{"ALL"}, true
	created, err := s.engine.ContainerCreate(ctx, client.ContainerCreateOptions{Name: name, Config: &config, HostConfig: &host})
	return created.ID, err
}

func (s *site) OpenNetwork() error {
	s.network.Do(func() { s.networkErr = s.createNetwork() })
	return s.networkErr
}

// createNetwork moves the sidecar to a network of its own, which no engine removes by itself.
func (s *site) createNetwork() error {
	ctx, cancel := uninterrupted(context.Background())
	defer cancel()
	found, err := s.engine.ContainerInspect(ctx, s.sidecarID, client.ContainerInspectOptions{})
	if err != nil {
		return fmt.Errorf("inspect the sidecar: %w", err)
	}
	if err := s.addNetwork(ctx, s.name); err != nil {
		return err
	}
	for first := range found.Container.NetworkSettings.Networks {
		if _, err := s.engine.NetworkDisconnect(ctx, first, client.NetworkDisconnectOptions{Container: s.sidecarID}); err != nil {
			return fmt.Errorf("disconnect the sidecar from network %s: %w", first, err)
		}
	}
	return s.connect(ctx, s.name)
}

func (s *site) addNetwork(ctx context.Context, name string) error {
	s.janitor.WarnIfMissing()
	if _, err := s.engine.NetworkCreate(ctx, name, client.NetworkCreateOptions{Labels: s.labels(roleClients)}); err != nil {
		return errmsg.New(fmt.Errorf("create the cluster's network: %w", err)).
			Try("run fewer clusters at once, or free address pools with docker network prune")
	}
	return nil
}

func (s *site) connect(ctx context.Context, to string) error {
	if _, err := s.engine.NetworkConnect(ctx, to, client.NetworkConnectOptions{Container: s.sidecarID}); err != nil {
		return fmt.Errorf("connect the sidecar to the cluster's network: %w", err)
	}
	return nil
}

func (s *site) Agent() *agent.Client         { return s.sidecar.Agent }
func (s *site) Network() (name, host string) { return s.name, s.name }
func (*site) Dir() string                    { return agent.SidecarDir }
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

// Close ends the sidecar first, because it then kills every JVM in its PID namespace.
func (s *site) Close() error {
	s.network.Do(func() {})
	s.second.Do(func() {})
	if s.sidecar != nil {
		s.sidecar.Close()
	}
	defer s.stopFollowing()
	defer time.AfterFunc(exitLimit, s.stopFollowing).Stop()
	s.running.Wait()
	return s.release()
}
