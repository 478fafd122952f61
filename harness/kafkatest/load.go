package kafkatest

import (
	"fmt"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/session/load"
)

// Load is a workload that runs in the background.
type Load struct {
	k    *Cluster
	load *load.Load
}

// Produce calls publish with uniquely numbered records, one at a time and up to 200 a
// second, until Finish. publish must write to topic. It is Load with one Producer.
func (k *Cluster) Produce(topic harness.Topic, publish workload.Publish) *Load {
	k.t.Helper()
	if publish == nil {
		k.must(fmt.Errorf("%w: the publish function is nil; pass the one that sends a record", harness.ErrInvalid))
	}
	return k.Load(topic, workload.Producer{Publish: publish})
}

// Load starts producers, consumers and transforms on a topic, which run until Finish.
func (k *Cluster) Load(topic harness.Topic, parts ...workload.Part) *Load {
	k.t.Helper()
	started, err := k.session.Load(k.Context(), topic, parts...)
	k.must(err)
	// Clean-ups run in reverse, so the load stops before the user's client is closed.
	k.t.Cleanup(func() {
		started.Abandon()
		k.noteFailure()
	})
	return &Load{k, started}
}

// AwaitMoreAcks returns once n sends that began after this call are acknowledged. If that takes
// longer than Config.Timeout, the test fails: as broken if the cluster was available, and otherwise as inconclusive.
func (l *Load) AwaitMoreAcks(n int) {
	l.k.t.Helper()
	l.k.must(l.k.session.Await(l.k.Context(), load.Acks, n, 0, l.load))
}

// AwaitMoreProcessed is AwaitMoreAcks for records that the load's consumers have processed, all of them together.
func (l *Load) AwaitMoreProcessed(n int) {
	l.k.t.Helper()
	l.k.must(l.k.session.Await(l.k.Context(), load.Deliveries, n, 0, l.load))
}

// Finish stops the producers, lets the consumers catch up, reads the topics to their ends, and returns the
// history. It heals nothing: if a fault keeps a topic from being read within Config.Timeout, the checks are inconclusive.
//
// It waits up to Config.Timeout for a group that is behind, and only seconds for one that has gone past what it lacks.
// A send or a consumer that has not returned by then is left behind, for check.NoHang to name.
func (l *Load) Finish() history.History {
	l.k.t.Helper()
	h, err := l.k.session.Finish(l.k.Context(), l.load)
	l.k.must(err)
	return h
}

// History returns the traffic and the cluster's changes so far, without any load's records. Use it for the
// wire checks, or pass the method to Gomega's Eventually. See Now and history.History.Since.
func (k *Cluster) History() history.History { return k.session.History() }

// Now returns the current time on the clock that histories use.
func (k *Cluster) Now() time.Duration { return k.cluster.Now() }

// Verify fails the test unless every check holds. An inconclusive check also fails the test, with a message that says so.
func (k *Cluster) Verify(h history.History, checks ...check.Check) {
	k.t.Helper()
	verdicts, err := k.session.Judge(h, checks...)
	k.must(err)
	text := report.Text(h, verdicts)
	if check.Worst(verdicts) != check.Held {
		k.fail(text)
	}
	k.t.Log(text)
}
