package load

import (
	"slices"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/checks"
)

// Measure is a kind of progress.
type Measure string

// The measures.
const (
	// Acks counts acknowledged sends.
	Acks Measure = "acknowledged"
	// Deliveries counts the records that consumers have processed, those of a transform's output included.
	Deliveries Measure = "processed"
)

// Counter returns a function that counts progress from now on. Of sends it counts only those that
// begin from now on, as an earlier one may have been written before a fault and would prove nothing.
func (l *Load) Counter(measure Measure) func() int {
	if measure == Deliveries {
		before := l.deliveries()
		return func() int { return l.deliveries() - before }
	}
	from, settled := 0, 0
	l.source.read(func(t *history.Topic) { from = len(t.Sends) })
	return func() (count int) {
		l.source.read(func(t *history.Topic) {
			for ; from < len(t.Sends) && t.Sends[from].Outcome == history.Acknowledged; from++ {
				settled++
			}
			count = settled + history.Topic{Sends: t.Sends[from:]}.Count(history.Acknowledged)
		})
		return count
	}
}

func (l *Load) deliveries() (count int) {
	for _, r := range l.recorders() {
		r.read(func(t *history.Topic) { count += len(t.Deliveries) + len(r.unidentified) })
	}
	return count
}

// Makes reports whether the load can still make a kind of progress.
func (l *Load) Makes(measure Measure) bool {
	return l.alive.Err() == nil && (measure == Acks || len(l.groups)+len(l.programs) > 0)
}

// Obstacle says why the cluster cannot serve a kind of progress now. It is empty if it can.
func (l *Load) Obstacle(measure Measure) string { return l.env.Monitor.Obstacle(l.demand(measure)) }

// demand is what any of the load's clients may need for a kind of progress.
func (l *Load) demand(measure Measure) checks.Demand {
	demand := checks.Demand{Topics: []string{l.topic.Name}, Partition: checks.AnyPartition, Produces: true}
	l.source.read(func(t *history.Topic) { demand.Coordinators = len(t.Transactions) > 0 })
	if measure == Deliveries {
		demand.Consumes, demand.Coordinators = true, true
		for _, t := range l.transforms {
			demand.Topics = append(demand.Topics, t.output.name)
		}
	}
	return demand
}

// RejectsBuiltIn reports whether the latest send to return was a built-in producer's, and was definitely rejected.
func (l *Load) RejectsBuiltIn() (rejected bool) {
	l.source.read(func(t *history.Topic) {
		for _, send := range slices.Backward(t.Sends) {
			if send.End != 0 {
				rejected = send.Outcome == history.Rejected && t.Producers[send.Producer-1].BuiltIn
				return
			}
		}
	})
	return rejected
}
