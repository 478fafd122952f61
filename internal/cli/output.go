package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"

	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
)

// redirected is standard output when that is a pipe or a file, where a write can fail.
type redirected struct {
	ctx       context.Context
	interrupt context.CancelCauseFunc
	out, err  io.Writer

	mu      sync.Mutex
	failure error
}

func (r *redirected) Write(text []byte) (int, error) {
	n, err := r.out.Write(text)
	switch {
	case err == nil:
	case r.ctx.Err() != nil && !errors.Is(context.Cause(r.ctx), errPipeClosed):
		// Ctrl-C also ends tee, and the user still needs the result and the path of the report.
		return r.err.Write(text)
	case errors.Is(err, syscall.EPIPE):
		r.interrupt(errPipeClosed)
	default:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failure = fmt.Errorf("write the results: %w; redirect standard output to a writable file", err)
	}
	return n, err
}

// errPipeClosed stops the command in order once nobody reads its output, as under head.
var errPipeClosed = fmt.Errorf("%w: standard output was closed", runner.ErrInterrupted)

// lost returns the error with which output was lost, or nil.
func (r *redirected) lost() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure
}
