package janitor

import (
	"errors"
	"os"
	"syscall"
)

// detached keeps Ctrl-C away from the janitor.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func exists(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return errors.Is(err, syscall.ERROR_ACCESS_DENIED)
	}
	_ = process.Release()
	return true
}
