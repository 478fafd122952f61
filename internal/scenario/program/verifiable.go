package program

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

// Kind is what a program says has happened.
type Kind int

// The kinds.
const (
	Sent Kind = iota + 1
	Processed
	// Committed has the offset of the next record to read.
	Committed
)

// Event is one thing that a program says.
type Event struct {
	Kind  Kind
	Topic string
	// At is nil for a send that failed, or that was told no offset.
	At *history.Position
	// Record and Err are those of a send.
	Record workload.Record
	Err    error
}

// report is a JSON line of Kafka's VerifiableProducer or VerifiableConsumer.
type report struct {
	place
	Name               string
	Key, Value         *string
	Exception, Message string
	Success            bool
	Offsets            []place
	Partitions         []struct {
		place
		MinOffset, MaxOffset int64
	}
}

type place struct {
	Topic     string
	Partition int
	Offset    *int64
}

func (p place) event(kind Kind) Event {
	event := Event{Kind: kind, Topic: p.Topic}
	if p.Offset != nil && *p.Offset >= 0 && p.Partition >= 0 {
		event.At = &history.Position{Partition: p.Partition, Offset: *p.Offset}
	}
	return event
}

// longestPoll is far more records than one poll returns.
const longestPoll = 1_000_000

// verifiable reads one stream's reports, and passes over any other line.
type verifiable struct {
	// itemised is whether each record has a line of its own, which the summary of its poll would repeat.
	itemised bool
}

func (v *verifiable) read(line []byte, tell func(Event)) {
	var r report
	if !bytes.HasPrefix(line, []byte("{")) || json.Unmarshal(line, &r) != nil {
		return
	}
	placed := func(kind Kind, p place) {
		if event := p.event(kind); event.At != nil {
			tell(event)
		}
	}
	switch {
	case r.Name == "producer_send_success" || r.Name == "producer_send_error":
		tell(r.send())
	case r.Name == "record_data":
		v.itemised = true
		placed(Processed, r.place)
	case r.Name == "records_consumed" && !v.itemised:
		for _, p := range r.Partitions {
			for n := int64(0); n <= p.MaxOffset-p.MinOffset && n < longestPoll; n++ {
				placed(Processed, place{p.Topic, p.Partition, new(p.MinOffset + n)})
			}
		}
	case r.Name == "offsets_committed" && r.Success:
		for _, p := range r.Offsets {
			placed(Committed, p)
		}
	}
}

func (r report) send() Event {
	event := r.event(Sent)
	if r.Key != nil {
		event.Record.Key = []byte(*r.Key)
	}
	if r.Value != nil {
		event.Record.Value = []byte(*r.Value)
	}
	if r.Name == "producer_send_error" {
		event.At, event.Err = nil, errors.New(cmp.Or(r.Message, r.Exception, "the program gave no reason"))
	}
	return event
}
