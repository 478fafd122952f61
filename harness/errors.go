package harness

import (
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
)

var (
	// ErrInvalid is wrapped by errors that reject an input. The call changed nothing.
	ErrInvalid = control.ErrInvalid
	// ErrNoRuntime is wrapped by Start's error when this machine has neither a container engine nor Java and Maven,
	// or lacks the runtime that was asked for. A runtime that is present and fails, as on a refused pull, does not wrap it.
	ErrNoRuntime = runtime.ErrUnavailable
	// ErrStopped is wrapped by the error of a wait that Stop interrupted.
	ErrStopped = control.ErrStopped
)

// StartError is returned when Start fails after it has launched the nodes.
type StartError struct {
	Err error
	// Logs holds each node's output, by id.
	Logs map[int]string
}

func (e *StartError) Error() string { return e.Err.Error() }
func (e *StartError) Unwrap() error { return e.Err }
