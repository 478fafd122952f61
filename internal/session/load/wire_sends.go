package load

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
)

// wireSends takes a topic's sends from the Produce requests of a program.
type wireSends struct {
	ledger *ledger
	spec   workload.FromWire

	mu sync.Mutex
	// sends is indexed by id-1.
	sends []wireSend
	// attempts are the sends in each request that is not settled.
	attempts map[attempt][]int
	// A record is one that was sent before if it has the same name, or the same place in an idempotent producer's sequence.
	byName     map[string]int
	bySequence map[sequence]int
	byPayload  map[payload][]int
	lanes      map[lane]int
	// reporting is whether the program tells of each send. Then equal payloads are one send until it has.
	reporting bool
	guessed   map[guess]int
}

type wireSend struct {
	payload  payload
	attempts int
	// doubtful is whether an earlier attempt may have been written. reported is whether the program has told of it.
	doubtful, reported bool
}

type (
	// payload is a hash of a record's key and value.
	payload uint64
	attempt struct{ exchange, partition int }
	// lane is an idempotent producer, or else a connection.
	lane struct {
		producer   int64
		connection int
	}
	sequence struct {
		producer                 int64
		epoch, partition, number int
		payload                  payload
	}
	guess struct {
		consumer int
		payload  payload
	}
)

var payloadSeed = maphash.MakeSeed()

func payloadOf(record workload.Record) payload {
	return payload(maphash.Comparable(payloadSeed, [2]uint64{maphash.Bytes(payloadSeed, record.Key), maphash.Bytes(payloadSeed, record.Value)}))
}

// selects reports whether a client is the program's.
func selects(spec workload.FromWire, client string) bool {
	return !isBuiltIn(client) && wire.Filter{Client: spec.Client}.MatchesClient(client)
}

func (l *Load) watch(spec workload.FromWire, watcher tap.Watcher) {
	watcher.Topic = l.topic.Name
	l.clients = append(l.clients, wire.Filter{Client: spec.Client})
	context.AfterFunc(l.alive, control.ViewOf(l.stage.Cluster).Watch(watcher))
}

func (l *Load) watchSends(spec workload.FromWire) *wireSends {
	w := &wireSends{
		ledger: l.source, spec: spec, attempts: map[attempt][]int{}, byName: map[string]int{}, bySequence: map[sequence]int{},
		byPayload: map[payload][]int{}, lanes: map[lane]int{}, guessed: map[guess]int{},
	}
	l.watch(spec, tap.Watcher{Produced: w.produced, Settled: w.settled})
	return w
}

func (w *wireSends) produced(e wire.Exchange, p wire.Partition, records []*kgo.Record) {
	if !selects(w.spec, e.Client) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	ids := make([]int, len(records))
	for i, produced := range records {
		record := fromKafka(produced)
		from, place := lane{connection: e.Connection}, sequence{payload: payloadOf(record)}
		if p.Producer != nil {
			from, place = lane{producer: p.Producer.ID}, sequence{p.Producer.ID, p.Producer.Epoch, p.Number, p.Producer.Sequence + i, place.payload}
		}
		name, hasName := w.nameOf(record)
		switch {
		case hasName:
			ids[i] = w.byName[name]
		case p.Producer != nil && w.bySequence[place] != 0:
			ids[i] = w.bySequence[place]
		case w.reporting:
			ids[i] = w.unreported(place.payload)
		}
		if ids[i] == 0 {
			ids[i] = w.begin(from, place.payload)
		}
		if hasName {
			w.byName[name] = ids[i]
		} else if p.Producer != nil {
			w.bySequence[place] = ids[i]
		}
	}
	w.attempts[attempt{e.ID, p.Number}] = ids
}

func (w *wireSends) nameOf(record workload.Record) (string, bool) {
	if w.spec.Identify == nil {
		return "", false
	}
	return w.spec.Identify(record)
}

func (w *wireSends) begin(from lane, of payload) int {
	if w.lanes[from] == 0 {
		w.lanes[from] = len(w.lanes) + 1
	}
	id := w.ledger.beginSend(w.lanes[from])
	if id != 0 {
		w.sends, w.byPayload[of] = append(w.sends, wireSend{payload: of}), append(w.byPayload[of], id)
	}
	return id
}

func (w *wireSends) unreported(of payload) int {
	if ids := w.byPayload[of]; len(ids) > 0 && !w.sends[ids[len(ids)-1]-1].reported {
		return ids[len(ids)-1]
	}
	return 0
}

// refusals are the errors that a broker gives only before it appends.
var refusals = []*kerr.Error{
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidRequiredAcks, kerr.InvalidTopicException,
	kerr.NotEnoughReplicas, kerr.TopicAuthorizationFailed, kerr.InvalidTimestamp,
}

func (w *wireSends) settled(e wire.Exchange) {
	if e.API != wire.Produce {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range e.Partitions {
		if p.Topic != w.ledger.name {
			continue
		}
		outcome, failure := history.Unknown, "no reply"
		if e.Fate == wire.Answered && p.Error == 0 {
			outcome, failure = history.Acknowledged, ""
		} else if e.Fate == wire.Answered {
			// A fault may have made the error up after the broker's work.
			if failure = p.Error.String(); e.Note == "" && slices.Contains(refusals, kerr.TypedErrorForCode(int16(p.Error))) {
				outcome = history.Rejected
			}
		}
		for i, id := range w.attempts[attempt{e.ID, p.Number}] {
			if id == 0 {
				continue
			}
			send, own := &w.sends[id-1], outcome
			send.attempts++
			if send.doubtful = send.doubtful || outcome != history.Rejected; send.doubtful && outcome == history.Rejected {
				own = history.Unknown
			}
			w.ledger.endSend(id, own, offsetIn(p, i), failure)
		}
		delete(w.attempts, attempt{e.ID, p.Number})
	}
}

func offsetIn(p wire.Partition, index int) *history.Position {
	if p.Offset < 0 {
		return nil
	}
	return &history.Position{Partition: p.Number, Offset: p.Offset + int64(index)}
}

// ReportSend records what a program says of one of its sends, beside what the wire showed.
// It does nothing unless the load takes its sends from the wire. at may be nil.
func (l *Load) ReportSend(record workload.Record, at *history.Position, err error) {
	w := l.fromWire
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reporting = true
	id := w.unreported(payloadOf(record))
	if id == 0 {
		// It never reached the wire, and so has no place in any order.
		if id = w.begin(lane{connection: -len(w.sends) - 1}, payloadOf(record)); id == 0 {
			return
		}
	}
	send := &w.sends[id-1]
	switch send.reported = true; {
	case err == nil:
		w.ledger.endSend(id, history.Acknowledged, at, "")
	case send.attempts == 0 || send.doubtful: // Otherwise the wire showed each attempt rejected, which says more.
		w.ledger.endSend(id, history.Unknown, nil, err.Error())
	}
}

func (w *wireSends) identify(record workload.Record) int {
	name, hasName := w.nameOf(record)
	if !hasName {
		return 0
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.byName[name]
}

// guess deals the sends of one payload in turn to a consumer that tells no offsets.
func (w *wireSends) guess(record workload.Record, consumer int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := guess{consumer, payloadOf(record)}
	ids := w.byPayload[key.payload]
	if len(ids) == 0 {
		return 0
	}
	w.guessed[key]++
	return ids[(w.guessed[key]-1)%len(ids)]
}
