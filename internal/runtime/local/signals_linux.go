package local

import (
	"os"
	"syscall"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
)

var signals = map[runtime.Signal]os.Signal{
	runtime.Kill:      syscall.SIGKILL,
	runtime.Terminate: syscall.SIGTERM,
	runtime.Pause:     syscall.SIGSTOP,
	runtime.Resume:    syscall.SIGCONT,
}
