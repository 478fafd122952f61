package await

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestForRepeatsUntilTheConditionHoldsOrIsFinal(t *testing.T) {
	for _, last := range []error{nil, io.EOF} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			err := For(t.Context(), "the third call", func(context.Context) error {
				if calls++; calls < 3 {
					return errors.New("not yet")
				}
				if last != nil {
					return Final(last)
				}
				return nil
			})
			if !errors.Is(err, last) || calls != 3 {
				t.Errorf("got %v after %d calls, want %v after 3", err, calls, last)
			}
		})
	}
}

func TestForReportsTheLastCompletedAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := Within(t.Context(), time.Minute)
		defer cancel()
		first := true
		err := For(ctx, "a leader", func(ctx context.Context) error {
			if first {
				first = false
				return errors.New("orders/0 has no leader")
			}
			<-ctx.Done()
			return ctx.Err()
		})
		NewWithT(t).Expect(err).To(And(MatchError(context.DeadlineExceeded),
			MatchError("gave up after 1m0s\n    waiting for  a leader\n    last saw     orders/0 has no leader")))
	})
}

func TestEitherEndsWithTheOthersCause(t *testing.T) {
	g := NewWithT(t)
	other, end := context.WithCancelCause(t.Context())
	early, cancel := Either(t.Context(), other)
	defer cancel()
	g.Expect(early.Err()).To(Succeed())

	end(io.EOF)
	<-early.Done()
	g.Expect(context.Cause(early)).To(MatchError(io.EOF))
	late, cancel := Either(t.Context(), other)
	defer cancel()
	g.Expect(context.Cause(late)).To(MatchError(io.EOF), "it must have ended by the time it is returned")
}
