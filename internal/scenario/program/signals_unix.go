//go:build unix

package program

import (
	"os"
	"os/exec"
	"syscall"
)

func setProcessGroup(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func terminate(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGTERM) }

// kill signals the leader separately, because it may have left its group.
func kill(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL)
	_ = leader.Kill()
}

// terminated reports whether SIGTERM ended a process. A JVM or a shell shows that as status 143.
func terminated(state *os.ProcessState) bool {
	status, _ := state.Sys().(syscall.WaitStatus)
	return status.Signaled() && status.Signal() == syscall.SIGTERM || state.ExitCode() == 128+int(syscall.SIGTERM)
}
