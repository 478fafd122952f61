//go:build unix

package janitor

import (
	"errors"
	"syscall"
)

// detached keeps Ctrl-C, and a signal to the owner's process group, away from the janitor.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func exists(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
