package program

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

// Kind is the type of an Event.
type Kind int

// The kinds.
const (
	Sent Kind = iota + 1
	Processed
	// Committed has the offset of the next record to read.
	Committed
)

// Event is a send, a processed record or a commit that a program reported.
type Event struct {
	Kind  Kind
	Topic string
	// At is nil for a send that failed, or whose offset is unknown.
	At *history.Position
	// Record and Err are set only for Sent.
	Record workload.Record
	Err    error
}

// report is a JSON line of Kafka's VerifiableProducer or VerifiableConsumer.
type report struct {
	location
	Name               string
	Key, Value         *string
	Exception, Message string
	Success            bool
	Offsets            []location
	Partitions         []struct {
		location
		MinOffset, MaxOffset int64
	}
}

type location struct {
	Topic     string
	Partition int
	Offset    *int64
}

func (p location) event(kind Kind) Event {
	event := Event{Kind: kind, Topic: p.Topic}
	if p.Offset != nil && *p.Offset >= 0 && p.Partition >= 0 {
		event.At = &history.Position{Partition: p.Partition, Offset: *p.Offset}
	}
	return event
}

// maxPollRecords is far more records than one poll returns.
const maxPollRecords = 1_000_000

// verifiable reads one stream's reports, and ignores all other lines.
type verifiable struct {
	// perRecord is true once records are reported one by one. Poll summaries would then count them twice.
	perRecord bool
}

func (v *verifiable) read(line []byte, emit func(Event)) {
	var r report
	if !bytes.HasPrefix(line, []byte("{")) || json.Unmarshal(line, &r) != nil {
		return
	}
	emitWithOffset := func(kind Kind, p location) {
		if event := p.event(kind); event.At != nil {
			emit(event)
		}
	}
	switch {
	case r.Name == "producer_send_success" || r.Name == "producer_send_error":
		emit(r.send())
	case r.Name == "record_data":
		v.perRecord = true
		emitWithOffset(Processed, r.location)
	case r.Name == "records_consumed" && !v.perRecord:
		for _, p := range r.Partitions {
			for n := int64(0); n <= p.MaxOffset-p.MinOffset && n < maxPollRecords; n++ {
				emitWithOffset(Processed, location{p.Topic, p.Partition, new(p.MinOffset + n)})
			}
		}
	case r.Name == "offsets_committed" && r.Success:
		for _, p := range r.Offsets {
			emitWithOffset(Committed, p)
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
