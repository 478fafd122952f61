package check_test

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

const (
	partitions = 3
	// step is the time between two sends.
	step = time.Millisecond
)

// validHistory makes one with everything in it that looks wrong and is allowed: sends that time out and
// land late or never, rejections, gaps in offsets, aborted transactions, and rebalances that repeat records.
func validHistory(seed uint64, sends int) history.History {
	random := rand.New(rand.NewPCG(seed, 0))
	h := history.History{End: time.Duration(10*sends) * step, Faults: []history.Fault{{Spelling: "kill node:1", Begin: step, End: time.Duration(sends) * step}}}
	in := produce(random, sends)
	out := transform(random, in)
	for _, group := range []string{"billing", "audit", "search"}[:1+seed%3] {
		consume(random, &in, group)
		consume(random, &out, group)
	}
	h.Topics = []history.Topic{in, out}
	return h
}

// logs appends to partitions, with gaps.
type logs struct {
	random  *rand.Rand
	entries [partitions][]history.Entry
	next    [partitions]int64
}

func (l *logs) append(entry history.Entry) history.Position {
	p := entry.ID % partitions
	entry.Position = history.Position{Partition: p, Offset: l.next[p]}
	l.entries[p], l.next[p] = append(l.entries[p], entry), l.next[p]+1+int64(l.random.IntN(8)/7)
	return entry.Position
}

func (l *logs) read() history.Log {
	return history.Log{Entries: slices.Concat(l.entries[:]...), Complete: true, Foreign: l.random.IntN(3)}
}

func produce(random *rand.Rand, sends int) history.Topic {
	t, log := history.Topic{Name: "in", Sends: make([]history.Send, sends)}, logs{random: random}
	t.Producers = []history.Producer{{Name: "producer 1"}, {Name: "producer 2"}}
	var late []int
	for i := range t.Sends {
		send := &t.Sends[i]
		*send = history.Send{ID: i + 1, Producer: 1 + i/partitions%2, Begin: time.Duration(i+1) * step, End: time.Duration(i+2) * step}
		// Each producer's first and last sends are acknowledged, so that there is always something to plant on, and a recovery.
		switch kind := random.IntN(20); {
		case kind > 2 || i < 12 || i >= sends-2*partitions:
			send.Outcome, send.Placed, send.Position = history.Acknowledged, true, log.append(history.Entry{ID: send.ID})
		case kind == 0:
			send.Outcome, send.Error = history.Rejected, "too large"
		case kind == 1:
			late = append(late, send.ID)
		}
		if len(late) > 0 && random.IntN(5) == 0 {
			log.append(history.Entry{ID: late[0]})
			late = late[1:]
		}
	}
	t.Log = log.read()
	return t
}

func transform(random *rand.Rand, in history.Topic) history.Topic {
	t, log := history.Topic{Name: "out", From: in.Name}, logs{random: random}
	for rest := in.Log.Entries; len(rest) > 0; {
		// The first is aborted and the second committed, so that both kinds exist.
		number := len(t.Transactions) + 1
		batch, commit := rest[:min(2+random.IntN(5), len(rest))], number == 2 || number > 2 && random.IntN(4) > 0
		transaction := history.Transaction{Outcome: history.Rejected}
		for _, entry := range batch {
			transaction.Records = append(transaction.Records, entry.ID)
			log.append(history.Entry{ID: entry.ID, Transaction: int32(number), Transactional: true, Aborted: !commit})
		}
		if commit {
			transaction.Outcome, rest = history.Acknowledged, rest[len(batch):]
		}
		if number > 2 && random.IntN(5) == 0 {
			transaction.Outcome = history.Unknown
		}
		t.Transactions = append(t.Transactions, transaction)
	}
	t.Log = log.read()
	return t
}

// consume has one member at a time. The next goes on from the last commit.
func consume(random *rand.Rand, t *history.Topic, group string) {
	now, committed := time.Duration(len(t.Deliveries)+len(t.Commits)+len(t.Consumers)), 0
	tick := func() time.Duration {
		now += time.Nanosecond
		return now
	}
	t.Consumers = append(t.Consumers, history.Consumer{Group: group})
	for i := 0; i < len(t.Log.Entries); i++ {
		entry, member := t.Log.Entries[i], len(t.Consumers)
		if entry.Aborted {
			continue
		}
		t.Deliveries = append(t.Deliveries, history.Delivery{ID: entry.ID, Consumer: member, At: tick(), Position: entry.Position, Placed: true})
		switch kind := random.IntN(100); {
		case kind < 20 || i == len(t.Log.Entries)-1:
			entry.Position.Offset++
			t.Commits, committed = append(t.Commits, history.Commit{Consumer: member, At: tick(), Position: entry.Position}), i+1
		case kind == 20:
			t.Consumers, i = append(t.Consumers, history.Consumer{Group: group, Begin: tick()}), committed-1
		}
	}
}
