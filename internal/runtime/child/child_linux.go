package child

import (
	"cmp"
	"os/exec"
	"syscall"
)

// bindToParent also gives the child a process group of its own. Ctrl-C would
// otherwise reach it directly, and its exit would look like a crash.
func bindToParent(command *exec.Cmd) {
	command.SysProcAttr = cmp.Or(command.SysProcAttr, &syscall.SysProcAttr{})
	command.SysProcAttr.Pdeathsig, command.SysProcAttr.Setpgid = syscall.SIGKILL, true
}
