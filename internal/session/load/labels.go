package load

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

// labels are the ids of a load's own records, as text.
type labels struct {
	// prefix tells this load's records from any other's.
	prefix string
	format workload.Format
	ledger *ledger
	// lanes has the producer behind each Send.Producer, counted from 1. It is whole before the first is read.
	lanes []workload.Producer
}

// labelEnd keeps a digit that follows in a wrapped payload out of the number.
const labelEnd = "x"

func newLabels(format workload.Format) *labels {
	return &labels{prefix: builtInPrefix + rand.Text()[:8] + "-", format: format}
}

func (l *labels) text(id int) string { return l.prefix + strconv.Itoa(id) + labelEnd }

func (l *labels) build(id int, by workload.Producer) workload.Record {
	label := l.text(id)
	record := workload.Record{Key: []byte(label), Value: []byte(label)}
	if l.format.Build != nil {
		record = l.format.Build(label)
	}
	if by.Keys > 0 {
		record.Key = []byte("key-" + strconv.Itoa(id%by.Keys))
	}
	if missing := by.Size - len(record.Value); missing > 0 {
		record.Value = slices.Concat(record.Value, bytes.Repeat([]byte{' '}, missing))
	}
	return record
}

// check refuses a producer whose records could not be recognised afterwards.
func (l *labels) check(by workload.Producer) error {
	sample := l.build(1, by)
	switch {
	case by.Publish != nil && len(sample.Headers) > 0:
		return errors.New("a Publish function gets no headers, and the Format builds some; use Producer.Send")
	case by.Publish == nil && by.Send == nil && l.identify(sample) != 1:
		return errors.New("the Format does not find the id in a record that it built; check Build against Identify, and that Keys and Size leave the id alone")
	}
	return nil
}

func (l *labels) identify(record workload.Record) int {
	if l.format.Identify != nil {
		if label, ok := l.format.Identify(record); ok {
			return l.search([]byte(label))
		}
		return 0
	}
	id := cmp.Or(l.search(record.Key), l.search(record.Value))
	for _, value := range record.Headers {
		id = cmp.Or(id, l.search(value))
	}
	return id
}

func (l *labels) search(text []byte) int {
	_, rest, _ := bytes.Cut(text, []byte(l.prefix))
	digits, _, ended := bytes.Cut(rest, []byte(labelEnd))
	if !ended {
		return 0
	}
	id, _ := strconv.ParseUint(string(digits), 10, 31)
	return int(id)
}

func (l *labels) entries(records []harness.Record) []history.Entry {
	sends := l.ledger.snapshot().Sends
	return entriesOf(records, l.identify, func(id int, record workload.Record) bool {
		if l.format.Intact != nil {
			return l.format.Intact(l.text(id), record)
		}
		if id > len(sends) {
			return true // It is a phantom anyway.
		}
		by := l.lanes[sends[id-1].Producer-1]
		if by.Publish != nil || by.Send != nil {
			return true
		}
		built := l.build(id, by)
		return bytes.Equal(built.Key, record.Key) && bytes.Equal(built.Value, record.Value) && maps.EqualFunc(built.Headers, record.Headers, bytes.Equal)
	})
}

// entriesOf keeps the records that identify knows. intact may be nil.
func entriesOf(records []harness.Record, identify func(workload.Record) int, intact func(int, workload.Record) bool) []history.Entry {
	entries := make([]history.Entry, 0, len(records))
	for _, record := range records {
		if id := identify(fromLog(record)); id != 0 {
			entry := entryOf(id, record)
			entry.Corrupt = intact != nil && !intact(id, fromLog(record))
			entries = append(entries, entry)
		}
	}
	return entries
}

func entryOf(id int, record harness.Record) history.Entry {
	transaction, _ := strconv.ParseInt(string(record.Headers[transactionHeader]), 10, 32)
	return history.Entry{
		ID: id, Position: history.Position{Partition: record.Partition, Offset: record.Offset},
		Transaction: int32(transaction), Transactional: record.Transaction != "", Aborted: record.Transaction == harness.Aborted,
	}
}
