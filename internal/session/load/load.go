// Package load runs the parts of a workload against one topic, and keeps what they saw.
package load

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
)

// Stage is what the loads of one run share.
type Stage struct {
	Cluster *harness.Cluster
	Monitor *Monitor
	// Journal is told each line of the history as it happens. It numbers the topics that it is told are opened.
	Journal func(evidence.Line) (topic int)
}

func (s Stage) now() time.Duration { return s.Cluster.Now() }

// Load is a running workload.
type Load struct {
	stage Stage
	topic harness.Topic
	began time.Duration
	// source is the ledger of the load's topic, and origin tells its records from others.
	source *ledger
	origin origin

	producers  []*producer
	transforms []*transform
	groups     []*group
	// fromWire is nil unless sends are taken from the wire.
	fromWire *wireSends
	// programs are the consumers that are only seen from outside.
	programs []*wireConsumer
	// clients select the client ids that must appear on the wire before the load has started.
	clients []wire.Filter

	// alive ends when the load is abandoned or has finished.
	alive context.Context
	end   context.CancelFunc
	// finish makes Finish repeatable.
	finish  sync.Once
	abandon func()
}

// origin knows a load's records.
type origin interface {
	// identify returns the id of one of the load's records. It is 0 for any other, and for
	// one that only its place in the final read can tell.
	identify(workload.Record) int
	// entries finds the load's records in a final read.
	entries(records []harness.Record) []history.Entry
}

// Start starts a workload on a topic that exists. Its errors wrap harness.ErrInvalid unless the cluster failed.
func Start(ctx context.Context, stage Stage, topic harness.Topic, parts ...workload.Part) (*Load, error) {
	plan, err := planOf(topic.Name, parts)
	if err != nil {
		return nil, fmt.Errorf("%w: load on %s: %w", harness.ErrInvalid, topic.Name, err)
	}
	state, err := stage.Cluster.State(ctx)
	if err == nil {
		err = plan.prepare(ctx, stage.Cluster, state)
	}
	if err != nil {
		return nil, err
	}
	l := &Load{stage: stage, topic: topic, began: stage.now()}
	stage.Monitor.Expect(topic)
	l.alive, l.end = context.WithCancel(stage.Cluster.Context())
	l.abandon = sync.OnceFunc(l.stop)
	stage.Cluster.Note("load started; " + state.Topic(topic.Name)[0].String())
	if err := l.start(plan, state); err != nil {
		l.Abandon()
		return nil, fmt.Errorf("%w: load on %s: %w", harness.ErrInvalid, topic.Name, err)
	}
	return l, nil
}

func (l *Load) start(plan plan, state harness.State) error {
	l.source = l.open(state, evidence.Opened{Name: l.topic.Name, FromWire: plan.fromWire != nil})
	if plan.fromWire != nil {
		l.fromWire = l.watchSends(*plan.fromWire)
		l.origin = l.fromWire
	} else {
		l.origin = plan.labels
		plan.labels.ledger = l.source
	}
	for _, spec := range plan.programs {
		l.programs = append(l.programs, l.watchConsumer(spec))
	}
	for _, spec := range plan.consumers {
		if err := l.consume(l.source, spec); err != nil {
			return err
		}
	}
	for _, spec := range plan.transforms {
		if err := l.transform(l.open(state, evidence.Opened{Name: spec.To, From: l.topic.Name}), spec); err != nil {
			return err
		}
	}
	for _, spec := range plan.producers {
		if err := l.produce(spec, plan.labels); err != nil {
			return err
		}
	}
	return nil
}

// Topic is the one that the load produces to.
func (l *Load) Topic() harness.Topic { return l.topic }

// Began is when the load started.
func (l *Load) Began() time.Duration { return l.began }

func (l *Load) ledgers() []*ledger {
	ledgers := []*ledger{l.source}
	for _, t := range l.transforms {
		ledgers = append(ledgers, t.output)
	}
	return ledgers
}

// Topics returns what the load has seen so far.
func (l *Load) Topics() []history.Topic {
	var topics []history.Topic
	for _, ledger := range l.ledgers() {
		topics = append(topics, ledger.snapshot())
	}
	return topics
}

// cancelGrace is how long your own code has to return once it is cancelled, before it is left behind.
const cancelGrace = time.Second

// Abandon cancels everything without judging it. It may be repeated.
func (l *Load) Abandon() { l.abandon() }

func (l *Load) stop() {
	l.end()
	grace, cancel := context.WithTimeout(context.Background(), cancelGrace)
	defer cancel()
	for _, crew := range l.crews() {
		crew.wait(grace)
	}
	for _, ledger := range l.ledgers() {
		ledger.seal()
	}
}

func (l *Load) crews() (crews []*crew) {
	for _, p := range l.producers {
		crews = append(crews, p.crew)
	}
	for _, t := range l.transforms {
		crews = append(crews, t.crew)
	}
	for _, g := range l.groups {
		if g.crew != nil {
			crews = append(crews, g.crew)
		}
	}
	return crews
}

// Unstarted names a client that has not made its first request yet. It is empty if all have.
func (l *Load) Unstarted() string {
	connections := l.stage.Cluster.Trace(l.began).Connections
	for _, filter := range l.clients {
		if !slices.ContainsFunc(connections, func(c wire.Connection) bool {
			return c.Answered+c.Lost > 0 && filter.MatchesClient(c.Client) && isBuiltIn(c.Client) == isBuiltIn(filter.Client)
		}) {
			return cmp.Or(filter.Client, "the program")
		}
	}
	return ""
}
