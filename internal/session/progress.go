package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
	"github.com/kraftchaos/kraftchaos/internal/session/load"
)

// Stall is the error when a wait for progress times out. Its verdict is broken if the
// cluster could have served and nothing moved, and otherwise inconclusive.
type Stall struct {
	History history.History
	Verdict check.Verdict
}

func (s *Stall) Error() string {
	return strings.TrimRight(report.Text(s.History, []check.Verdict{s.Verdict}), "\n")
}

// progressPoll is well below the time that a hundred sends take.
const progressPoll = 5 * time.Millisecond

// Await returns once n more records are acknowledged or processed in each load that has such a part.
// After limit, or with 0 after the cluster's timeout, it returns a *Stall.
func (t *Session) Await(ctx context.Context, measure load.Measure, n int, limit time.Duration, loads ...*load.Load) error {
	able := slices.DeleteFunc(slices.Clone(loads), func(l *load.Load) bool { return !l.Makes(measure) })
	if err := context.Cause(t.cluster.Context()); err != nil {
		return err
	}
	switch {
	case n < 1:
		return fmt.Errorf("%w: awaiting %d records would show nothing; ask for at least 1", harness.ErrInvalid, n)
	case len(able) == 0:
		return fmt.Errorf("%w: nothing more will be %s; the load has finished, or has no such part", harness.ErrInvalid, measure)
	}
	ctx, cancel := await.Either(ctx, t.cluster.Context())
	defer cancel()
	limit = cmp.Or(limit, t.cluster.Config().Timeout)
	waits := make([]*wait, len(able))
	for i, l := range able {
		waits[i] = &wait{load: l, count: l.Counter(measure), moved: time.Now()}
	}
	for deadline := time.Now().Add(limit); ; {
		if waits = slices.DeleteFunc(waits, func(w *wait) bool { return w.look(measure) >= n }); len(waits) == 0 {
			return nil
		}
		if w := waits[0]; !w.announced && time.Since(w.moved) > load.AnnounceAfter {
			w.announced = true
			t.loadEnv.Announce(fmt.Sprintf("%d more records in %s to be %s, for up to %s", n-w.seen, w.load.Topic().Name, measure, limit), w.load.Obstacle(measure))
		}
		if time.Now().After(deadline) {
			stall := &Stall{t.History(loads...), waits[0].verdict(measure, n, limit)}
			evidence.Judged(stall.History, []check.Verdict{stall.Verdict})
			return stall
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(progressPoll):
		}
	}
}

// wait is one load's progress during an Await.
type wait struct {
	load  *load.Load
	count func() int
	seen  int
	// moved is when the count last rose, and obstructed when the cluster last had an obstacle.
	moved, obstructed time.Time
	obstacle          string
	announced         bool
}

func (w *wait) look(measure load.Measure) int {
	if count := w.count(); count > w.seen {
		w.seen, w.moved = count, time.Now()
	}
	if obstacle := w.load.Obstacle(measure); obstacle != "" {
		w.obstacle, w.obstructed = obstacle, time.Now()
	}
	return w.seen
}

// verdict blames the client only if the cluster could serve, and nothing moved, for the second half of the wait.
func (w *wait) verdict(measure load.Measure, n int, limit time.Duration) check.Verdict {
	verdict := check.Verdict{Name: "progress", Promise: fmt.Sprintf("while the cluster can serve, records are %s", measure)}
	verdict.Status, verdict.Summary = check.Broken, fmt.Sprintf("%d of %d more records in %s were %s within %s", w.seen, n, w.load.Topic().Name, measure, limit)
	switch {
	case w.load.RejectsBuiltIn():
		verdict.Status, verdict.Hint = check.Inconclusive, "the topic refuses the built-in producer's records; check its size against max.message.bytes"
	case time.Since(w.obstructed) < limit/2:
		verdict.Status, verdict.Details = check.Inconclusive, []check.Detail{{Label: "because", Text: w.obstacle}}
	case time.Since(w.moved) < limit/2:
		verdict.Status, verdict.Details = check.Inconclusive, []check.Detail{{Label: "because", Text: "they were still coming; ask for fewer, or raise the rate or the timeout"}}
	}
	return verdict
}

// AwaitStarted returns once each built-in client and each program of the loads has made its first request.
func (t *Session) AwaitStarted(ctx context.Context) error {
	return control.ViewOf(t.cluster).Await(ctx, "every workload's first request", func(context.Context) error {
		for _, l := range t.Loads() {
			if client := l.Unstarted(); client != "" {
				return fmt.Errorf("none from %s", client)
			}
		}
		return nil
	})
}
