package load

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
)

// ledger is the history of one topic while it is being made. It is safe for concurrent use.
type ledger struct {
	stage  Stage
	number int
	name   string

	mu    sync.Mutex
	topic history.Topic
	// sealed ends the writing, so that code which was left behind cannot change a history that was judged.
	sealed bool
	// reading is whether the final read has begun. A send that returns later stays unknown, as that read need not hold it.
	reading bool
	// unplaced are deliveries whose record only the final read can tell, and placed is what that found.
	unplaced []history.Delivery
	placed   map[history.Position]int
	// id is the topic's, and current ends when that changes.
	id      [16]byte
	current context.Context
	replace context.CancelFunc
}

func (l *Load) open(state harness.State, opened evidence.Opened) *ledger {
	opened.At = l.began
	g := &ledger{
		stage: l.stage, number: l.stage.Journal(evidence.Line{Opened: &opened}), name: opened.Name, id: state.Topic(opened.Name)[0].TopicID,
		topic: history.Topic{Name: opened.Name, From: opened.From, FromWire: opened.FromWire},
	}
	g.current, g.replace = context.WithCancel(l.alive)
	context.AfterFunc(l.alive, l.stage.Cluster.Watch(func(state harness.State) {
		if partitions := state.Topic(g.name); len(partitions) > 0 {
			g.noteID(l.alive, partitions[0].TopicID)
		}
	}))
	return g
}

// noteID notices that the topic was deleted and created again.
func (g *ledger) noteID(alive context.Context, id [16]byte) {
	g.write(func() {
		if id != g.id {
			g.id, g.topic.Log.Recreated = id, g.stage.now()
			g.journal(evidence.Line{Log: &history.Log{Recreated: g.topic.Log.Recreated}})
			g.replace()
			g.current, g.replace = context.WithCancel(alive)
		}
	})
}

// incarnation ends when the topic is replaced by another of its name, or the load ends.
func (g *ledger) incarnation() context.Context {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.current
}

func (g *ledger) write(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.sealed {
		change()
	}
}

func (g *ledger) read(look func(*history.Topic)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	look(&g.topic)
}

func (g *ledger) journal(line evidence.Line) {
	line.Topic = g.number
	g.stage.Journal(line)
}

func (g *ledger) beginReading() { g.write(func() { g.reading = true }) }

func (g *ledger) seal() { g.write(func() { g.sealed = true }) }

func (g *ledger) snapshot() history.Topic {
	g.mu.Lock()
	defer g.mu.Unlock()
	t := g.topic
	if !g.sealed {
		t.Sends, t.Consumers, t.Deliveries = slices.Clone(t.Sends), slices.Clone(t.Consumers), slices.Clone(t.Deliveries)
		t.Commits, t.Transactions = slices.Clone(t.Commits), slices.Clone(t.Transactions)
	}
	return t
}

// beginSend returns the new record's id, which is 0 once the ledger is sealed.
func (g *ledger) beginSend(producer int) (id int) {
	g.write(func() {
		id = len(g.topic.Sends) + 1
		g.topic.Sends = append(g.topic.Sends, history.Send{ID: id, Producer: producer, Begin: g.stage.now()})
		g.journal(evidence.Line{Send: &g.topic.Sends[id-1]})
	})
	return id
}

// endSend records an outcome. An acknowledgement is a promise, which nothing later takes back.
func (g *ledger) endSend(id int, outcome history.Outcome, at *history.Position, failure string) {
	g.write(func() {
		send := &g.topic.Sends[id-1]
		if send.Outcome == history.Acknowledged || send.Hung || g.reading {
			return
		}
		send.End, send.Outcome, send.Error = g.stage.now(), outcome, failure
		if send.Placed = at != nil && at.Offset >= 0 && outcome == history.Acknowledged; send.Placed {
			send.Position = *at
		}
		g.journal(evidence.Line{Send: send})
	})
}

// hang marks the sends that have not returned.
func (g *ledger) hang(of func(producer int) bool) {
	g.write(func() {
		for i := range g.topic.Sends {
			if send := &g.topic.Sends[i]; send.End == 0 && of(send.Producer) {
				send.Hung, send.Error = true, "the send had not returned when the load finished"
				g.journal(evidence.Line{Send: send})
			}
		}
	})
}

// join returns the number of a new consumer.
func (g *ledger) join(consumer history.Consumer) (number int) {
	g.write(func() {
		consumer.Begin = g.stage.now()
		g.topic.Consumers = append(g.topic.Consumers, consumer)
		number = len(g.topic.Consumers)
		g.journal(evidence.Line{Number: number, Consumer: &consumer})
	})
	return number
}

func (g *ledger) hangConsumer(number int) {
	g.write(func() {
		g.topic.Consumers[number-1].Hung = true
		g.journal(evidence.Line{Number: number, Consumer: &g.topic.Consumers[number-1]})
	})
}

// deliver records a processed record. With no id it is told by its position, if that holds one of the load's.
func (g *ledger) deliver(delivery history.Delivery) {
	g.write(func() {
		delivery.At = g.stage.now()
		g.addDelivery(delivery)
	})
}

func (g *ledger) addDelivery(delivery history.Delivery) {
	if delivery.ID == 0 && delivery.Placed {
		if delivery.ID = g.placed[delivery.Position]; g.placed == nil {
			g.unplaced = append(g.unplaced, delivery)
		}
	}
	if delivery.ID != 0 {
		g.topic.Deliveries = append(g.topic.Deliveries, delivery)
		g.journal(evidence.Line{Delivery: &delivery})
	}
}

func (g *ledger) commit(consumer int, next history.Position) {
	g.write(func() {
		commit := history.Commit{Consumer: consumer, At: g.stage.now(), Position: next}
		g.topic.Commits = append(g.topic.Commits, commit)
		g.journal(evidence.Line{Commit: &commit})
	})
}

// beginTransaction returns its number.
func (g *ledger) beginTransaction(records []int) (number int) {
	g.write(func() {
		g.topic.Transactions = append(g.topic.Transactions, history.Transaction{Records: records, Begin: g.stage.now()})
		number = len(g.topic.Transactions)
		g.journal(evidence.Line{Number: number, Transaction: &g.topic.Transactions[number-1]})
	})
	return number
}

func (g *ledger) endTransaction(number int, outcome history.Outcome) {
	g.write(func() {
		transaction := &g.topic.Transactions[number-1]
		transaction.End, transaction.Outcome = g.stage.now(), outcome
		g.journal(evidence.Line{Number: number, Transaction: transaction})
	})
}

// entriesPerLine keeps the lines of the history short.
const entriesPerLine = 1000

// settle records the final read, and tells the deliveries that waited for it.
func (g *ledger) settle(log history.Log) {
	g.write(func() {
		for entries := range slices.Chunk(log.Entries, entriesPerLine) {
			g.journal(evidence.Line{Entries: entries})
		}
		log.Recreated = g.topic.Log.Recreated
		g.topic.Log = log
		log.Entries = nil
		g.journal(evidence.Line{Log: &log})

		g.placed = map[history.Position]int{}
		if len(g.topic.Consumers) == 0 && !g.topic.FromWire {
			return
		}
		for _, entry := range g.topic.Log.Entries {
			g.placed[entry.Position] = entry.ID
		}
		for _, delivery := range g.unplaced {
			g.addDelivery(delivery)
		}
		g.unplaced = nil
		slices.SortStableFunc(g.topic.Deliveries, func(a, b history.Delivery) int { return cmp.Compare(a.At, b.At) })
	})
}
