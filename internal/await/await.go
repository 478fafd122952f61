// Package await polls a condition until it holds. On a timeout it reports the condition's last error.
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

// Final marks an error as permanent, so that For returns it without retrying.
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
		// If the deadline interrupted this attempt, the previous error is more useful.
		if ctx.Err() == nil || lastSeen == nil {
			lastSeen = err
		}
		// Polling takes CPU from the nodes, so back off when they answer slowly
		// or when the wait is already long.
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

// Within is like context.WithTimeout, but the context's cause states the timeout.
func Within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, timeout(limit))
}

// Either returns a child of ctx that is also cancelled when other is, with the same cause.
func Either(ctx, other context.Context) (context.Context, context.CancelFunc) {
	merged, cancel := context.WithCancelCause(ctx)
	if other.Err() != nil {
		cancel(context.Cause(other))
	}
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return merged, func() {
		stop()
		cancel(nil)
	}
}
