package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// ErrHeld is wrapped by the refusal of a holder that would wait for itself.
var ErrHeld = errors.New("holds the cluster already")

// turns is a fair queue of leases: one that is exclusive, or several that are shared.
type turns struct {
	mu    sync.Mutex
	queue []*turn
	// changed is closed, and replaced, when one leaves the queue.
	changed chan struct{}
}

type turn struct {
	apiclient.Holder
	// over marks one whose holder has gone, while the cluster is being restored.
	over bool
}

// encloses reports whether a holder cannot end before another does, as a test cannot before its subtests.
func (t *turn) encloses(other apiclient.Holder) bool {
	return !t.over && t.Name != "" && t.Instance == other.Instance && strings.HasPrefix(other.Name+"/", t.Name+"/")
}

func (t *turn) String() string {
	if t.over {
		return "the cluster to be restored"
	}
	return fmt.Sprintf("%s in process %d", cmp.Or(errmsg.Printable(t.Name), "a lease"), t.Process)
}

// enter queues a holder, unless it would wait for itself.
func (q *turns) enter(holder apiclient.Holder) (*turn, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	entering, at := &turn{Holder: holder}, len(q.queue)
	for i, t := range q.queue {
		switch {
		case !t.encloses(holder):
		case t.Join && holder.Join:
			at = min(at, i+1) // Behind an exclusive one it would wait for its own parent.
		default:
			return nil, fmt.Errorf("%w: %s %w, so %s would wait for ever; lease it once, in the innermost test",
				harness.ErrInvalid, errmsg.Printable(t.Name), ErrHeld, errmsg.Printable(holder.Name))
		}
	}
	q.queue = slices.Insert(q.queue, at, entering)
	return entering, nil
}

// await returns once it is a holder's turn, and tells whom it waits for.
func (q *turns) await(ctx context.Context, own *turn, tell func(string)) error {
	for told := ""; ; {
		ahead, changed := q.obstacle(own)
		if ahead == "" {
			return nil
		}
		if ahead != told {
			told = ahead
			tell("waiting for " + ahead)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		}
	}
}

func (q *turns) obstacle(own *turn) (ahead string, changed <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	for _, t := range q.queue[:slices.Index(q.queue, own)] {
		if !t.Join || !own.Join {
			return t.String(), q.changed
		}
	}
	return "", nil
}

func (q *turns) markOver(own *turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	own.over = true
}

func (q *turns) leave(own *turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queue = slices.DeleteFunc(q.queue, func(t *turn) bool { return t == own })
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}
