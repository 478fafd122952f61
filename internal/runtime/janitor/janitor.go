// Package janitor cleans up after a process that dies before it can do so itself.
//
// A janitor is a second copy of the running executable, diverted in a package's
// init before main or any test runs. It waits on a pipe, which the operating
// system closes however the owner ends: a panic, a timeout, Ctrl-C or SIGKILL.
package janitor

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	jobVariable = "KRAFTCHAOS_INTERNAL_JANITOR"
	patience    = time.Minute
	retryPause  = 200 * time.Millisecond
)

// Serve turns this process into a janitor, never to return, if it was hired for this
// kind of job. Call it from init. clean is repeated until it reports nothing left.
func Serve(kind string, clean func(ctx context.Context, target string) error) {
	target, hired := strings.CutPrefix(os.Getenv(jobVariable), kind+":")
	if !hired {
		return
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(work(target, clean))
}

func work(target string, clean func(context.Context, string) error) (exitCode int) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// What the owner asked for just before it died may still appear, so one clean pass is not enough.
	for cleanPasses := 0; cleanPasses < 5; time.Sleep(retryPause) {
		switch err := clean(ctx, target); {
		case ctx.Err() != nil:
			return 1
		case err != nil:
			cleanPasses = 0
		default:
			cleanPasses++
		}
	}
	return 0
}

// Janitor is a process that waits for this one to die.
type Janitor struct {
	command *exec.Cmd
}

// Hire starts a janitor for a target of a kind that some package Serves.
func Hire(kind, target string) (*Janitor, error) {
	executable, err := self()
	if err != nil {
		return nil, fmt.Errorf("start the janitor: %w", err)
	}
	command := &exec.Cmd{
		Path:        executable,
		Args:        []string{"kraftchaos-janitor"},
		Env:         append(os.Environ(), jobVariable+"="+kind+":"+target),
		SysProcAttr: detached(),
	}
	// The command keeps the pipe open until Wait.
	if _, err = command.StdinPipe(); err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the janitor: %w", err)
	}
	return &Janitor{command}, nil
}

// Dismiss ends a janitor whose owner has cleaned up by itself.
func (j *Janitor) Dismiss() {
	_ = j.command.Process.Kill()
	_ = j.command.Wait()
}

// self prefers Linux's name for the executable, which works after the file was replaced or deleted.
func self() (string, error) {
	const running = "/proc/self/exe"
	if _, err := os.Stat(running); err == nil {
		return running, nil
	}
	return os.Executable()
}
