package program

import (
	"context"
	"os"
	"os/exec"
	"strconv"

	"github.com/kraftchaos/kraftchaos/internal/runtime/janitor"
)

const janitorKind = "program"

func init() {
	janitor.Serve(janitorKind, func(_ context.Context, target string) error {
		if pid, err := strconv.Atoi(target); err == nil {
			if process, err := os.FindProcess(pid); err == nil {
				kill(process)
			}
		}
		return nil
	})
}

func ownGroup(*exec.Cmd) {}

// terminate has no gentler means on Windows.
func terminate(process *os.Process) { kill(process) }

func kill(process *os.Process) { _ = process.Kill() }

// terminated knows the status that Kill leaves.
func terminated(state *os.ProcessState) bool { return state.ExitCode() == 1 }
