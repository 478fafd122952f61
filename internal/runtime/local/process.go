package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/child"
)

type process struct {
	command *exec.Cmd
	done    chan struct{}
}

func start(command *exec.Cmd, running *sync.WaitGroup) (runtime.Process, error) {
	exited, err := child.Start(command)
	if err != nil {
		return nil, fmt.Errorf("start Java: %w", err)
	}
	p := &process{command: command, done: make(chan struct{})}
	running.Go(func() {
		<-exited //nolint:errcheck // Exit reads the status from the command.
		close(p.done)
	})
	return p, nil
}

func (p *process) Signal(signal runtime.Signal) error {
	if err := p.command.Process.Signal(signals[signal]); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (p *process) Done() <-chan struct{} { return p.done }

func (*process) Rename(context.Context, string) error { return nil }

func (p *process) Exit() runtime.Exit {
	if status, ok := p.command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return runtime.Exit{Code: 128 + int(status.Signal())}
	}
	return runtime.Exit{Code: p.command.ProcessState.ExitCode()}
}
