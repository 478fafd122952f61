// Package await waits for conditions, and says what it last saw when one never holds.
package await

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

const interval = 20 * time.Millisecond

type final struct{ error }

// Final marks a condition's error as one that waiting cannot mend.
func Final(err error) error { return final{err} }

// For calls condition until it returns nil or a Final error, or until ctx ends.
func For(ctx context.Context, what string, condition func(context.Context) error) error {
	var lastSeen error
	first := time.Now()
	for {
		began := time.Now()
		err := condition(ctx)
		if err == nil {
			return nil
		}
		if stop, ok := errors.AsType[final](err); ok {
			return stop.error
		}
		// An attempt that the deadline cut short says less than the one before it.
		if ctx.Err() == nil || lastSeen == nil {
			lastSeen = err
		}
		// Asking takes processor time from the nodes. Slow answers mean that they have
		// none to spare, and a wait that is long already loses little by a longer pause.
		pause := min(max(interval, time.Since(began), time.Since(first)/20), 5*interval)
		select {
		case <-ctx.Done():
			return errmsg.New(context.Cause(ctx)).With("waiting for", what).With("last saw", lastSeen.Error())
		case <-time.After(pause):
		}
	}
}

type timeout time.Duration

func (t timeout) Error() string { return fmt.Sprintf("gave up after %s", time.Duration(t)) }
func (timeout) Unwrap() error   { return context.DeadlineExceeded }

// Within bounds ctx by limit, with a cause that names the limit.
func Within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, timeout(limit))
}

// Either returns a context that also ends when other does, with other's cause.
func Either(ctx, other context.Context) (context.Context, context.CancelFunc) {
	merged, cancel := context.WithCancelCause(ctx)
	if other.Err() != nil {
		cancel(context.Cause(other))
	}
	unlink := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return merged, func() {
		unlink()
		cancel(nil)
	}
}
