package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/kraftchaos/kraftchaos/internal/proxy/accept"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// ErrBadApp matches an error that the app's description has caused, rather than the engine or the registry.
var ErrBadApp = errors.New("the app cannot run as it is described")

type badApp struct{ error }

func (badApp) Is(target error) bool { return target == ErrBadApp }

// AppImage is an image of the user's that the engine has.
type AppImage struct {
	name, id string
	stop     runtime.Signal
}

// FindAppImage pulls the image, unless the engine has it. Every start runs the image found now, even if its tag moves.
func (r *Runtime) FindAppImage(ctx context.Context, name string) (AppImage, error) {
	found, err := r.inspectOrPull(ctx, name)
	if errdefs.IsNotFound(err) || errdefs.IsInvalidArgument(err) {
		err = badApp{err}
	}
	if err != nil {
		return AppImage{}, errmsg.New(fmt.Errorf("get image %s: %w", name, cmp.Or(context.Cause(ctx), err))).
			Try("build it first, or check its name and your docker login")
	}
	image := AppImage{name: name, id: found.ID, stop: runtime.Terminate}
	if found.Config != nil && found.Config.StopSignal != "" {
		image.stop = runtime.Signal(found.Config.StopSignal)
	}
	return image, nil
}

// Pod is where one instance of an app runs. As in Kubernetes, it keeps its address while its container is replaced.
// It is a sidecar on the cluster's network, through which this process also reaches the app's port on any engine.
type Pod struct {
	site *site
	// owner is the user, as a container sees it, who owns this process's files.
	owner string
}

// OpenPod starts a pod on a cluster's network. It has a janitor of its own, since the cluster may be another process's.
// dns is nil unless the brokers have names.
func (r *Runtime) OpenPod(ctx context.Context, network string, dns ServeDNS) (*Pod, error) {
	if dns != nil && r.podman {
		return nil, errPodmanNames
	}
	info, err := r.engine.Info(ctx, client.InfoOptions{})
	if err != nil {
		return nil, fmt.Errorf("ask the engine about itself: %w", err)
	}
	pod := &Pod{owner: fmt.Sprintf("%d:%d", max(os.Getuid(), 0), max(os.Getgid(), 0))}
	if slices.Contains(info.Info.SecurityOptions, "name=rootless") {
		pod.owner = "0:0"
	}
	if pod.site, err = r.openSite(ctx, newName(), network, dns != nil, func(_ int, queries net.Conn) { dns(queries) }); err != nil {
		return nil, err
	}
	if dns != nil {
		if err := pod.resolveNames(ctx); err != nil {
			return nil, errors.Join(err, pod.Close())
		}
	}
	pod.site.janitor.WarnIfMissing()
	return pod, nil
}

// Close removes the pod, and any container in it.
func (p *Pod) Close() error {
	// The sidecar's end kills only what shares its PID namespace, so there is nothing to wait for.
	p.site.stopFollowing()
	return p.site.Close()
}

// AppLaunch describes one start of an app's container.
type AppLaunch struct {
	Image AppImage
	// Command replaces the image's, unless it is empty. Its entrypoint stays.
	Command, Environment []string
	// Folder, unless it is empty, is one of this machine that appears at the same path. The container then runs as its owner.
	Folder string
	// Port, unless 0, leads from this machine's loopback to the same port in the pod, while the container runs.
	Port           int
	Stdout, Stderr io.Writer
}

// AppContainer is one start of an app. It has a PID namespace of its own, so signals reach it as they do in production.
type AppContainer struct {
	*process
	stop   runtime.Signal
	paused atomic.Bool
	// writing keeps the input from ending in the middle of a line.
	writing sync.Mutex
}

// Start runs a container in the pod.
func (p *Pod) Start(ctx context.Context, launch AppLaunch) (*AppContainer, error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	stopForwarding, err := p.forward(ctx, launch.Port)
	if err != nil {
		return nil, err
	}
	started := &process{engine: p.site.engine, done: make(chan struct{}), ended: stopForwarding}
	if started.id, err = p.create(ctx, launch); err == nil {
		err = p.site.run(ctx, started, true, launch.Stdout, launch.Stderr)
	}
	if err != nil {
		if started.id != "" {
			// An error is ignored, because Close tries again and reports it.
			_ = removeContainer(ctx, p.site.engine, started.id)
		}
		stopForwarding()
		// These are Docker's and Podman's answers to an image with no command, and to a program that is missing.
		if errdefs.IsInvalidArgument(err) || strings.Contains(err.Error(), "a command that was not found") {
			err = badApp{err}
		}
		return nil, fmt.Errorf("start image %s: %w", launch.Image.name, err)
	}
	return &AppContainer{process: started, stop: launch.Image.stop}, nil
}

func (p *Pod) create(ctx context.Context, launch AppLaunch) (id string, err error) {
	s := p.site
	config := container.Config{
		Image: launch.Image.id, Cmd: launch.Command, Env: launch.Environment, Labels: s.labels(roleApp),
		OpenStdin: true, StdinOnce: true, AttachStdin: true,
		// A check of the image's own could be a Kafka client, whose traffic would count as the app's.
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
	}
	host := container.HostConfig{NetworkMode: container.NetworkMode("container:" + s.sidecarID), AutoRemove: true}
	if folder := launch.Folder; folder != "" {
		// Files of another user could be neither read back nor removed.
		config.User = p.owner
		host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: folder, Target: folder})
	}
	name := fmt.Sprintf("%s-app-%d", s.name, s.launched.Add(1))
	created, err := s.engine.ContainerCreate(ctx, client.ContainerCreateOptions{Name: name, Config: &config, HostConfig: &host})
	if err != nil && launch.Folder != "" && strings.Contains(err.Error(), launch.Folder) {
		return "", folderNotShared(err)
	}
	if err == nil && launch.Folder != "" && s.podman {
		err = p.checkFolder(ctx, created.ID, launch.Folder)
	}
	return created.ID, err
}

// checkFolder looks in a container for something that the folder holds here. Podman mounts
// an empty folder in place of one that it lacks, and what the app wrote there would count as lost.
func (p *Pod) checkFolder(ctx context.Context, id, folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil || len(entries) == 0 {
		return err
	}
	_, err = p.site.engine.ContainerStatPath(ctx, id, client.ContainerStatPathOptions{Path: path.Join(folder, entries[0].Name())})
	if errdefs.IsNotFound(err) {
		return folderNotShared(err)
	}
	return err
}

func folderNotShared(said error) error {
	return errmsg.New(badApp{errors.New("the engine cannot see this machine's folders, which {dir}, files and the clients' settings need")}).
		With("it said", said.Error()).
		Try("use an engine on this machine, or set TMPDIR to a folder that the engine has at the same path")
}

// forward relays a port until stop is called. Connections in progress end with the app's side.
func (p *Pod) forward(ctx context.Context, port int) (stop func(), err error) {
	if port == 0 {
		return func() {}, nil
	}
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", address)
	if err != nil {
		return nil, fmt.Errorf("forward the app's port: %w", err)
	}
	go accept.Loop(listener, func(caller net.Conn) {
		go func() {
			defer caller.Close()
			if app, err := p.site.Dial(p.site.following, address); err == nil {
				agent.Join(caller, app)
			}
		}()
	})
	return func() { _ = listener.Close() }, nil
}

// Terminate sends SIGTERM, or the signal that the image asks for instead.
func (c *AppContainer) Terminate() error { return c.Signal(c.stop) }

// Kill returns once the container has ended, even if it was paused.
func (c *AppContainer) Kill() error {
	if err := c.Signal(runtime.Kill); err != nil {
		return err
	}
	// A frozen process does not die until it is thawed, and not every engine does that by itself.
	_ = c.Resume()
	select {
	case <-c.done:
		return nil
	case <-time.After(engineLimit):
		return fmt.Errorf("the container is still running %s after SIGKILL", engineLimit)
	}
}

// Pause freezes every process of the container, whereas SIGSTOP would reach only the first.
func (c *AppContainer) Pause() error {
	ctx, cancel := context.WithTimeout(context.Background(), engineLimit)
	defer cancel()
	c.paused.Store(true)
	_, err := c.engine.ContainerPause(ctx, c.id, client.ContainerPauseOptions{})
	return c.unlessEnded(err)
}

// Resume undoes Pause.
func (c *AppContainer) Resume() error {
	if !c.paused.Swap(false) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), engineLimit)
	defer cancel()
	_, err := c.engine.ContainerUnpause(ctx, c.id, client.ContainerUnpauseOptions{})
	return c.unlessEnded(err)
}

// Write passes bytes to the engine, which holds some until the app reads them.
func (c *AppContainer) Write(data []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.streams.Conn.Write(data)
}

// CloseInput ends the input after any write that is under way. It does not wait for that.
func (c *AppContainer) CloseInput() {
	go func() {
		c.writing.Lock()
		defer c.writing.Unlock()
		_ = c.streams.CloseWrite()
	}()
}
