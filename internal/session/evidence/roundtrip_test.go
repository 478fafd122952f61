package evidence_test

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
)

// some draws a list, which is nil if it is empty, as one that was read is.
func some[Element any](t *rapid.T, draw func(index int) Element) (list []Element) {
	for i := range rapid.IntRange(0, 4).Draw(t, "length") {
		list = append(list, draw(i))
	}
	return list
}

// arbitrary draws every field, so that one which is added later is covered too.
func arbitrary[Value any](t *rapid.T) Value {
	value := rapid.Make[Value]().Draw(t, "value")
	normalize(reflect.ValueOf(&value).Elem())
	return value
}

// normalize keeps outcomes to those that exist, and times to those of a run.
func normalize(value reflect.Value) {
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[history.Outcome]():
		value.SetUint(value.Uint() % 3)
	case value.Type() == reflect.TypeFor[time.Duration]():
		value.SetInt(value.Int() & (1<<40 - 1))
	case kind == reflect.Pointer && !value.IsNil():
		normalize(value.Elem())
	case kind == reflect.Struct:
		for _, field := range value.Fields() {
			normalize(field)
		}
	case kind == reflect.Slice:
		for i := range value.Len() {
			normalize(value.Index(i))
		}
	}
}

func drawTopic(t *rapid.T) history.Topic {
	topic := history.Topic{Name: arbitrary[string](t), From: arbitrary[string](t), FromWire: arbitrary[bool](t), Log: arbitrary[history.Log](t)}
	topic.Log.Entries = some(t, func(int) history.Entry { return arbitrary[history.Entry](t) })
	topic.Log.Obstacle += "."
	topic.Sends = some(t, func(i int) history.Send {
		send := arbitrary[history.Send](t)
		send.ID = i + 1
		return send
	})
	topic.Transactions = some(t, func(int) history.Transaction { return arbitrary[history.Transaction](t) })
	if topic.Consumers = some(t, func(int) history.Consumer { return arbitrary[history.Consumer](t) }); topic.Consumers == nil {
		return topic
	}
	member := rapid.IntRange(1, len(topic.Consumers))
	topic.Deliveries = some(t, func(i int) history.Delivery {
		delivery := arbitrary[history.Delivery](t)
		delivery.Consumer, delivery.At = member.Draw(t, "consumer"), time.Duration(i)
		return delivery
	})
	topic.Commits = some(t, func(int) history.Commit {
		commit := arbitrary[history.Commit](t)
		commit.Consumer = member.Draw(t, "consumer")
		return commit
	})
	return topic
}

// linesOf words a topic as a load does: what is under way first, and later how it ended.
func linesOf(number int, topic history.Topic) (lines []evidence.Line) {
	for i, send := range topic.Sends {
		lines = slices.Insert(lines, i, evidence.Line{Send: &history.Send{ID: send.ID}})
		lines = slices.Insert(lines, i+1, evidence.Line{Send: &send})
	}
	for i, consumer := range topic.Consumers {
		lines = append(lines, evidence.Line{Number: i + 1, Consumer: &history.Consumer{}}, evidence.Line{Number: i + 1, Consumer: &consumer})
	}
	for i, transaction := range topic.Transactions {
		lines = append(lines, evidence.Line{Number: i + 1, Transaction: &history.Transaction{}}, evidence.Line{Number: i + 1, Transaction: &transaction})
	}
	for entries := range slices.Chunk(topic.Log.Entries, 2) {
		lines = append(lines, evidence.Line{Entries: entries})
	}
	log := topic.Log
	log.Entries, log.Recreated = nil, 0
	lines = append(lines, evidence.Line{Log: &log}, evidence.Line{Log: &history.Log{Recreated: topic.Log.Recreated}})
	for _, delivery := range topic.Deliveries {
		lines = append(lines, evidence.Line{Delivery: &delivery})
	}
	for _, commit := range topic.Commits {
		lines = append(lines, evidence.Line{Commit: &commit})
	}
	for i := range lines {
		lines[i].Topic = number
	}
	return lines
}

// write adds a history to a bundle, with the cluster's part last.
func write(w *evidence.Writer, h history.History) {
	for i, topic := range h.Topics {
		w.Add(evidence.Line{Opened: &evidence.Opened{Name: topic.Name, From: topic.From, FromWire: topic.FromWire, At: h.Start}})
		for _, line := range linesOf(i+1, topic) {
			w.Add(line)
		}
	}
	for i, fault := range h.Faults {
		w.Add(evidence.Line{Number: i + 1, Fault: &history.Fault{Spelling: fault.Spelling, Begin: fault.Begin}})
		w.Add(evidence.Line{Number: i + 1, Fault: &fault})
	}
	for i, outage := range h.Outages {
		w.Add(evidence.Line{Number: i + 1, Outage: &outage})
	}
	for _, event := range h.Events {
		w.Add(evidence.Line{Event: &event})
	}
	for _, change := range h.Changes {
		w.Add(evidence.Line{Change: &change})
	}
	// They are written as they end, and twice if that is while the bundle is closed.
	for _, e := range slices.Backward(h.Wire.Exchanges) {
		w.Exchange(wire.Exchange{ID: e.ID, Sent: e.Sent, Fate: wire.Pending})
		w.Exchange(e)
	}
	for _, c := range slices.Backward(h.Wire.Connections) {
		w.Connection(c)
		w.Connection(wire.Connection{ID: c.ID, Opened: c.Opened})
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		h := history.History{
			End: arbitrary[time.Duration](t), Rerun: arbitrary[string](t),
			Topics:  some(t, func(int) history.Topic { return drawTopic(t) }),
			Faults:  some(t, func(int) history.Fault { return arbitrary[history.Fault](t) }),
			Outages: some(t, func(int) history.Outage { return arbitrary[history.Outage](t) }),
			Events:  some(t, func(int) history.Event { return arbitrary[history.Event](t) }),
			Changes: some(t, func(int) history.Change { return arbitrary[history.Change](t) }),
		}
		h.Wire.Exchanges = some(t, func(i int) wire.Exchange {
			e := arbitrary[wire.Exchange](t)
			e.ID, e.Sent, e.Ended = i+1, time.Duration(i/2), e.Ended+1
			return e
		})
		h.Wire.Connections = some(t, func(i int) wire.Connection {
			c := arbitrary[wire.Connection](t)
			c.ID, c.Opened, c.Closed = i+1, time.Duration(i/2), c.Closed+1
			return c
		})
		manifest := evidence.Manifest{
			Format: evidence.Format, Name: arbitrary[string](t), Seed: arbitrary[uint64](t), Rerun: arbitrary[string](t), Started: time.Unix(1e9, 1).UTC(), Config: json.RawMessage("{}"),
		}
		log, output, failure := "\n"+string(arbitrary[[]byte](t)), arbitrary[[]byte](t), arbitrary[string](t)

		g, w := NewWithT(t), evidence.Create(root, manifest)
		defer remove(g, w)
		write(w, h)
		w.Log(12, log)
		g.Expect(w.Write(output)).To(Equal(len(output)))
		g.Expect(w.Close(evidence.Closed{At: h.End, Failure: failure, Rerun: h.Rerun})).To(Succeed())
		g.Expect(filepath.Dir(filepath.Dir(w.Dir()))).To(Equal(root), "no name leads out of the root")

		read, err := evidence.Read(w.Dir())
		g.Expect(err).NotTo(HaveOccurred())
		h.Evidence, h.Rerun = w.Dir(), cmp.Or(h.Rerun, manifest.Rerun)
		manifest.Rerun = h.Rerun
		g.Expect(read.History).To(Equal(h))
		g.Expect(read.Manifest).To(Equal(manifest))
		g.Expect(read.Logs).To(Equal(map[int]string{12: log}))
		g.Expect([]string{read.Output, read.Failure, read.CutOff}).To(Equal([]string{string(output), failure, ""}))
	})
}
