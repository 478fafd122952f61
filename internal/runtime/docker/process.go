package docker

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// process is a container that runs once. A restarted node gets a new one, and finds its data on the volume.
type process struct {
	engine    *client.Client
	container testcontainers.Container
	done      chan struct{}
	exit      runtime.Exit
}

func (s *site) Launch(ctx context.Context, launch runtime.Launch) (runtime.Process, error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	p := &process{engine: s.engine, done: make(chan struct{})}
	output, err := s.startContainer(ctx, launch, p)
	if err != nil {
		terminate(p.container)
		if strings.Contains(err.Error(), "executable file not found") {
			return nil, errmsg.New(fmt.Errorf("image %s has no java on its PATH", launch.Kafka.Java)).
				Try("set " + ImageVariable + " to an image with a JVM, such as apache/kafka; apache/kafka-native has none")
		}
		return nil, fmt.Errorf("start a container: %w", err)
	}

	s.running.Go(func() {
		p.follow(s.following, output, launch.Output)
		terminate(p.container)
	})
	return p, nil
}

func (s *site) startContainer(ctx context.Context, launch runtime.Launch, p *process) (output client.ContainerAttachResult, err error) {
	name := fmt.Sprintf("%s-%s-%d", s.name, path.Base(launch.Dir), s.launched.Add(1))
	dir := path.Join(agent.SidecarDir, launch.Dir)
	p.container, err = s.create(ctx, roleJVM, testcontainers.ContainerRequest{
		Image: launch.Kafka.Java,
		Name:  name,
		// No wrapper: ending a container of several processes can end the whole shared PID namespace.
		Entrypoint: []string{"java"},
		Cmd:        launch.JavaArguments(dir),
	}, func(config *container.Config) {
		config.WorkingDir = dir
	}, func(host *container.HostConfig) {
		shared := "container:" + s.container.GetContainerID()
		host.NetworkMode, host.PidMode = container.NetworkMode(shared), container.PidMode(shared)
	})
	if err != nil {
		return output, err
	}
	// Under Docker the container has the sidecar's host name, and under Podman the start of its own id.
	id := p.container.GetContainerID()
	if err := s.Agent().Write(launch.Files(s.name, id[:12])...); err != nil {
		return output, err
	}
	output, err = s.engine.ContainerAttach(ctx, id, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return output, err
	}
	if err := p.container.Start(ctx); err != nil {
		output.Close()
		return output, err
	}
	return output, nil
}

// follow copies the container's output until it ends, and then records its exit.
func (p *process) follow(ctx context.Context, output client.ContainerAttachResult, to io.Writer) {
	defer close(p.done)
	defer context.AfterFunc(ctx, output.Close)()
	_, _ = stdcopy.StdCopy(to, to, output.Reader)
	output.Close()

	ctx, cancel := context.WithTimeout(ctx, engineLimit)
	defer cancel()
	waiting := p.engine.ContainerWait(ctx, p.container.GetContainerID(), client.ContainerWaitOptions{})
	select {
	case result := <-waiting.Result:
		p.exit.Code = int(result.StatusCode)
	case err := <-waiting.Error:
		p.exit.Code = -1
		_, _ = fmt.Fprintf(to, "ERROR cannot get the container's exit code: %v\n", err)
	}
	if state, err := p.container.State(ctx); err == nil {
		p.exit.OutOfMemory = state.OOMKilled
	}
}

func (p *process) Signal(signal runtime.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), engineLimit)
	defer cancel()
	_, err := p.engine.ContainerKill(ctx, p.container.GetContainerID(), client.ContainerKillOptions{Signal: string(signal)})
	// A conflict means that the container is no longer running.
	if errdefs.IsConflict(err) || errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

func (p *process) Done() <-chan struct{} { return p.done }
func (p *process) Exit() runtime.Exit    { return p.exit }
