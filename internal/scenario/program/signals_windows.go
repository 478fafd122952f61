package program

import (
	"os"
	"os/exec"
)

func ownGroup(*exec.Cmd) {}

// terminate has no gentler means on Windows.
func terminate(process *os.Process) { kill(process) }

func kill(process *os.Process) { _ = process.Kill() }

// terminated knows the status that Kill leaves.
func terminated(state *os.ProcessState) bool { return state.ExitCode() == 1 }
