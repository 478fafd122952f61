package docker

import (
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// reportLimit is how long the engine gets to report an exit that has already happened.
const reportLimit = 5 * time.Second

// process is a container that runs once. A restarted node gets a new one, and finds its data on the volume.
type process struct {
	engine  *client.Client
	id      string
	killed  atomic.Bool
	done    chan struct{}
	exit    runtime.Exit
	streams client.HijackedResponse
	nameFor func(dir string) string
	// ended, if set, is called before done is closed.
	ended func()
}

func (s *site) Launch(ctx context.Context, launch runtime.Launch) (runtime.Process, error) {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	p := &process{engine: s.engine, done: make(chan struct{})}
	if err := s.startContainer(ctx, launch, p); err != nil {
		if p.id != "" {
			// An error is ignored, because Close tries again and reports it.
			_ = removeContainer(ctx, s.engine, p.id)
		}
		if missingJava.MatchString(err.Error()) {
			return nil, errmsg.New(fmt.Errorf("image %s has no java on its PATH", launch.Kafka.Java)).
				Try("set " + ImageVariable + " to an image with a JVM, such as apache/kafka; apache/kafka-native has none")
		}
		return nil, fmt.Errorf("start a container: %w", err)
	}
	return p, nil
}

// missingJava matches the words of runc and of crun.
var missingJava = regexp.MustCompile("executable file (`java` )?not found")

func (s *site) startContainer(ctx context.Context, launch runtime.Launch, p *process) (err error) {
	number := s.launched.Add(1)
	p.nameFor = func(dir string) string { return fmt.Sprintf("%s-%s-%d", s.name, path.Base(dir), number) }
	dir, shared := path.Join(agent.SidecarDir, launch.Dir), "container:"+s.sidecarID
	p.id, err = s.create(ctx, roleJVM, p.nameFor(launch.Dir), container.Config{
		Image: launch.Kafka.Java,
		// No wrapper: ending a container of several processes can end the whole shared PID namespace.
		Entrypoint: []string{"java"},
		Cmd:        launch.JavaArguments(dir),
		WorkingDir: dir,
	}, container.HostConfig{
		NetworkMode: container.NetworkMode(shared),
		PidMode:     container.PidMode(shared),
		VolumesFrom: []string{s.sidecarID},
	})
	if err != nil {
		return err
	}
	// Under Docker the container has the sidecar's host name, and under Podman the start of its own id.
	if err := s.Agent().Write(launch.Files(s.name, p.id[:12])...); err != nil {
		return err
	}
	return s.run(ctx, p, false, launch.Output, launch.Output)
}

// run starts a container that was created, and follows it to its end.
func (s *site) run(ctx context.Context, p *process, stdin bool, stdout, stderr io.Writer) error {
	output, err := s.engine.ContainerAttach(ctx, p.id, client.ContainerAttachOptions{Stream: true, Stdin: stdin, Stdout: true, Stderr: true})
	if err != nil {
		return explainAttach(ctx, s.engine, p.id, err)
	}
	p.streams = output.HijackedResponse
	// The wait begins before the start, because the exit code is removed with the container.
	following, stop := context.WithCancel(s.following)
	context.AfterFunc(following, output.Close)
	keepFollowing := context.AfterFunc(ctx, stop)
	defer keepFollowing()
	exited := s.engine.ContainerWait(following, p.id, client.ContainerWaitOptions{Condition: container.WaitConditionNextExit})
	if _, err := s.engine.ContainerStart(ctx, p.id, client.ContainerStartOptions{}); err != nil {
		stop()
		_, _ = exitCode(exited)
		return err
	}
	s.running.Go(func() {
		defer close(p.done)
		defer stop()
		_, _ = stdcopy.StdCopy(stdout, stderr, output.Reader)
		if p.ended != nil {
			p.ended()
		}
		defer time.AfterFunc(engineLimit, stop).Stop()
		p.recordExit(following, exited, stderr)
	})
	return nil
}

func exitCode(exited client.ContainerWaitResult) (int, error) {
	select {
	case result := <-exited.Result:
		return int(result.StatusCode), nil
	case err := <-exited.Error:
		return -1, err
	}
}

func (p *process) recordExit(ctx context.Context, exited client.ContainerWaitResult, log io.Writer) {
	var err error
	if p.exit.Code, err = exitCode(exited); err != nil {
		_, _ = fmt.Fprintf(log, "ERROR cannot get the container's exit code: %v\n", err)
	}
	p.exit.OutOfMemory = p.exit.Code == runtime.KilledCode && !p.killed.Load() && p.ranOutOfMemory(ctx)
}

// ranOutOfMemory reads the engine's past events, because the container may already be removed.
func (p *process) ranOutOfMemory(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, reportLimit)
	defer cancel()
	past := p.engine.Events(ctx, client.EventsListOptions{
		Since:   "1",
		Filters: client.Filters{}.Add("container", p.id).Add("event", string(events.ActionOOM), string(events.ActionDie)),
	})
	select {
	case first := <-past.Messages:
		return first.Action == events.ActionOOM
	case <-past.Err: //nolint:errcheck // Without the events, the exit is still reported as a kill.
		return false
	}
}

func (p *process) Signal(signal runtime.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), engineLimit)
	defer cancel()
	if signal == runtime.Kill {
		p.killed.Store(true)
	}
	_, err := p.engine.ContainerKill(ctx, p.id, client.ContainerKillOptions{Signal: string(signal)})
	return p.unlessEnded(err)
}

func (p *process) Rename(ctx context.Context, dir string) error {
	_, err := p.engine.ContainerRename(ctx, p.id, client.ContainerRenameOptions{NewName: p.nameFor(dir)})
	return err
}

// unlessEnded drops the error of a request about a container that is no longer running, for which Docker answers with a conflict.
func (p *process) unlessEnded(err error) error {
	if err == nil || errdefs.IsConflict(err) || errdefs.IsNotFound(err) {
		return nil
	}
	// Podman has other errors for that, which differ between its versions.
	select {
	case <-p.done:
		return nil
	case <-time.After(reportLimit):
		return err
	}
}

func (p *process) Done() <-chan struct{} { return p.done }
func (p *process) Exit() runtime.Exit    { return p.exit }
