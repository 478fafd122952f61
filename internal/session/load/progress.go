package load

import "github.com/kraftchaos/kraftchaos/harness/history"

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
	for _, ledger := range l.ledgers() {
		ledger.read(func(t *history.Topic) { count += len(t.Deliveries) + len(ledger.unplaced) })
	}
	return count
}

// Makes reports whether the load can still make a kind of progress.
func (l *Load) Makes(measure Measure) bool {
	return l.alive.Err() == nil && (measure == Acks || len(l.groups) > 0)
}

// Obstacle says why the cluster cannot serve a kind of progress now. It is empty if it can.
func (l *Load) Obstacle(measure Measure) string {
	needs := []string{l.topic.Name}
	if measure == Deliveries {
		for _, ledger := range l.ledgers() {
			needs = append(needs, ledger.name, coordinators)
		}
	}
	return l.stage.Monitor.Obstacle(needs...)
}
