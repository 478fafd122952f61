package load

import (
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
)

// The groups under which a program's consuming is recorded. Each is judged.
const (
	fetchedGroup  = "the program (as fetched)"
	reportedGroup = "the program (as it reports)"
)

// wireConsumer takes a topic's deliveries and commits from the wire, and from what a program reports.
type wireConsumer struct {
	load *Load
	spec workload.FromWire

	mu      sync.Mutex
	members map[member]int
}

type member struct{ group, client string }

func (l *Load) watchConsumer(spec workload.FromWire) *wireConsumer {
	w := &wireConsumer{load: l, spec: spec, members: map[member]int{}}
	// A program that never fetches must still be seen to owe the records.
	w.sink(fetchedGroup, "")
	l.groups = append(l.groups, &group{name: w.named(fetchedGroup), ledger: l.source}, &group{name: w.named(reportedGroup), ledger: l.source})
	l.watch(spec, tap.Watcher{Fetched: w.fetched, Settled: w.settled})
	return w
}

func (w *wireConsumer) named(group string) string {
	if w.spec.Client == "" {
		return group
	}
	return strings.Replace(group, "the program", w.spec.Client, 1)
}

func (w *wireConsumer) sink(group, client string) sink {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := member{group, client}
	if w.members[key] == 0 {
		w.members[key] = w.load.source.join(history.Consumer{Group: w.named(group), Late: true})
	}
	return sink{w.load.source, w.load.origin, w.members[key]}
}

func (w *wireConsumer) fetched(e wire.Exchange, records []*kgo.Record) {
	if selects(w.spec, e.Client) {
		seen := w.sink(fetchedGroup, e.Client)
		for _, record := range records {
			seen.ProcessedAt(fromKafka(record), positionOf(record))
		}
	}
}

func (w *wireConsumer) settled(e wire.Exchange) {
	if e.API != wire.OffsetCommit || e.Fate != wire.Answered || e.Error != 0 || !selects(w.spec, e.Client) {
		return
	}
	for _, p := range e.Partitions {
		if p.Topic == w.load.topic.Name && p.Error == 0 && p.Offset >= 0 {
			w.sink(fetchedGroup, e.Client).Committed(history.Position{Partition: p.Number, Offset: p.Offset})
		}
	}
}

// ReportProcessed records that a program says it has processed the record at a position.
// It does nothing unless the load takes deliveries from the wire.
func (l *Load) ReportProcessed(at history.Position) {
	if len(l.programs) > 0 {
		l.source.deliver(history.Delivery{Consumer: l.programs[0].sink(reportedGroup, "").consumer, Position: at, Placed: true})
	}
}

// ReportCommitted is ReportProcessed for an acknowledged commit.
func (l *Load) ReportCommitted(next history.Position) {
	if len(l.programs) > 0 {
		l.programs[0].sink(reportedGroup, "").Committed(next)
	}
}
