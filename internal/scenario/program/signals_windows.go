package program

import (
	"os"
	"os/exec"
)

func setProcessGroup(*exec.Cmd) {}

// terminate kills the process, since Windows has no SIGTERM.
func terminate(process *os.Process) { kill(process) }

func kill(process *os.Process) { _ = process.Kill() }

// terminated recognises the exit code that Kill causes.
func terminated(state *os.ProcessState) bool { return state.ExitCode() == 1 }
