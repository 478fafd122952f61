package load

import (
	"cmp"
	"slices"
	"sync"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

// transactions takes the transactions that write to one topic from the wire, whichever client makes them.
type transactions struct {
	recorder *recorder
	// input is the topic that a transform reads. It is empty for a load's own topic.
	input string

	mu   sync.Mutex
	open map[producerEpoch]*transaction
	// batches are the Produce requests that await their reply.
	batches map[attempt]batch
	// written has the transaction behind each acknowledged offset, and unanswered those that may have written a record elsewhere.
	written    map[history.Position]*transaction
	unanswered map[int][]*transaction
}

// producerEpoch has at most one open transaction.
type producerEpoch struct {
	id    int64
	epoch int
}

type transaction struct {
	history.Transaction
	// number is 0 until it has sent a record to the topic.
	number int
	sent   map[int]bool
}

// attempt is one partition of one Produce request.
type attempt struct{ exchange, partition int }

type batch struct {
	transaction *transaction
	ids         []int
}

func newTransactions(r *recorder, input string) *transactions {
	return &transactions{
		recorder: r, input: input, open: map[producerEpoch]*transaction{}, batches: map[attempt]batch{},
		written: map[history.Position]*transaction{}, unanswered: map[int][]*transaction{},
	}
}

// current returns a producer's open transaction. A producer that writes again after it asked to end one has begun another.
func (w *transactions) current(e wire.Exchange, producer *wire.Producer) *transaction {
	key := producerEpoch{producer.ID, producer.Epoch}
	if t := w.open[key]; t != nil && t.Asked != 0 && e.API != wire.EndTxn {
		w.end(key, history.Unknown)
	}
	if w.open[key] == nil {
		w.open[key] = &transaction{Transaction: history.Transaction{Client: e.Client}, sent: map[int]bool{}}
	}
	return w.open[key]
}

// produced takes the ids of a batch's records, with 0 for those that are not the load's.
func (w *transactions) produced(e wire.Exchange, p wire.Partition, ids []int) {
	if p.Producer == nil || !p.Producer.Transactional || !slices.ContainsFunc(ids, func(id int) bool { return id != 0 }) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.current(e, p.Producer)
	for _, id := range ids {
		if id != 0 && !t.sent[id] {
			t.sent[id], t.Records = true, append(t.Records, id)
		}
	}
	if t.number == 0 {
		t.Begin = w.recorder.now()
		t.number = w.recorder.putTransaction(0, t.Transaction)
	}
	w.batches[attempt{e.ID, p.Number}] = batch{t, ids}
}

func (w *transactions) settled(e wire.Exchange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case e.API == wire.Produce:
		w.settleBatches(e)
	case e.Producer == nil:
	case e.API == "TxnOffsetCommit":
		t := w.current(e, e.Producer)
		t.Offsets = append(t.Offsets, committedOffsets(e, w.input)...)
	case e.API == wire.EndTxn:
		t, key := w.current(e, e.Producer), producerEpoch{e.Producer.ID, e.Producer.Epoch}
		t.Asked, t.Commit = cmp.Or(t.Asked, e.Sent), t.Commit || e.Commit
		switch {
		case e.Fate != wire.Answered || e.Error != 0:
			w.save(t)
		case e.Commit:
			w.end(key, history.Acknowledged)
		default:
			w.end(key, history.Rejected)
		}
	case e.API == wire.InitProducerID && e.Fate == wire.Answered && e.Error == 0:
		w.end(producerEpoch{e.Producer.ID, e.Producer.Epoch}, history.Unknown)
	}
}

func (w *transactions) settleBatches(e wire.Exchange) {
	for _, p := range e.Partitions {
		sent, known := w.batches[attempt{e.ID, p.Number}]
		if !known || p.Topic != w.recorder.name {
			continue
		}
		delete(w.batches, attempt{e.ID, p.Number})
		for i, id := range sent.ids {
			if at := offsetIn(p, i); at != nil {
				w.written[*at] = sent.transaction
			} else {
				w.unanswered[id] = append(w.unanswered[id], sent.transaction)
			}
		}
	}
}

func (w *transactions) end(key producerEpoch, outcome history.Outcome) {
	t := w.open[key]
	if delete(w.open, key); t == nil {
		return
	}
	t.End, t.Outcome, t.sent = w.recorder.now(), outcome, nil
	if w.save(t); outcome == history.Acknowledged {
		for _, next := range t.Offsets {
			w.recorder.commitInput(next)
		}
	}
}

func (w *transactions) save(t *transaction) {
	if t.number != 0 {
		w.recorder.putTransaction(t.number, t.Transaction)
	}
}

// link numbers each entry of the final read with the transaction that wrote it.
func (w *transactions) link(entries []history.Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.open {
		w.save(t)
	}
	for i := range entries {
		entry := &entries[i]
		t := w.written[entry.Position]
		if t == nil { // Its reply was lost, so it belongs to the last attempt that can have ended as it did.
			for _, candidate := range w.unanswered[entry.ID] {
				if entry.Aborted && candidate.Outcome != history.Acknowledged || !entry.Aborted && candidate.Commit {
					t = candidate
				}
			}
		}
		if t != nil && entry.Transactional {
			entry.Transaction = int32(t.number)
		}
	}
}

// committedOffsets returns what a commit stored for a topic.
func committedOffsets(e wire.Exchange, topic string) (offsets []history.Position) {
	for _, p := range e.Partitions {
		if e.Fate == wire.Answered && e.Error == 0 && p.Topic == topic && p.Error == 0 && p.Offset >= 0 {
			offsets = append(offsets, history.Position{Partition: p.Number, Offset: p.Offset})
		}
	}
	return offsets
}

// offsetIn returns where the record with an index in its batch was acknowledged, or nil.
func offsetIn(p wire.Partition, index int) *history.Position {
	if p.Offset < 0 || p.Error != 0 {
		return nil
	}
	return &history.Position{Partition: p.Number, Offset: p.Offset + int64(index)}
}
