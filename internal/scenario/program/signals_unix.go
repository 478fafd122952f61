//go:build unix

package program

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/kraftchaos/kraftchaos/internal/runtime/janitor"
)

const janitorKind = "program"

func init() {
	janitor.Serve(janitorKind, func(_ context.Context, target string) error {
		if group, err := strconv.Atoi(target); err == nil && group > 1 {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
		return nil
	})
}

func ownGroup(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func terminate(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGTERM) }

// kill names the leader as well, which may have left its group.
func kill(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL)
	_ = leader.Kill()
}

// terminated also takes the status by which a JVM or a shell says that SIGTERM ended it.
func terminated(state *os.ProcessState) bool {
	status, _ := state.Sys().(syscall.WaitStatus)
	return status.Signaled() && status.Signal() == syscall.SIGTERM || state.ExitCode() == 128+int(syscall.SIGTERM)
}
