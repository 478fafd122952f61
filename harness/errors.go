package harness

import (
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
)

var (
	// ErrInvalid is wrapped by errors that refuse an input. Nothing was changed.
	ErrInvalid = control.ErrInvalid
	// ErrNoRuntime is wrapped by Start's error when this machine can run neither containers nor Kafka itself.
	ErrNoRuntime = runtime.ErrUnavailable
	// ErrStopped is wrapped by the error of a wait that Stop ended.
	ErrStopped = control.ErrStopped
)

// StartError is a start that failed after the nodes were launched.
type StartError struct {
	Err error
	// Logs holds each node's output, by id.
	Logs map[int]string
}

func (e *StartError) Error() string { return e.Err.Error() }
func (e *StartError) Unwrap() error { return e.Err }
