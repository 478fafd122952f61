package check

import (
	"fmt"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

// InOrder is broken by two acknowledged records of one producer that a partition holds in the other order
// than they were sent. A send that failed may land late, and of a repeated record only the first copy counts.
var InOrder = Check{
	Name:    "in-order",
	Promise: "a partition holds each producer's records in the order in which they were sent",
	Judge:   eachTopic("producer", judgeOrder),
}

// ConsistentOffsets is broken by an offset at which acknowledgements, consumers and the final read
// did not all find the same record. Offsets may have gaps.
var ConsistentOffsets = Check{
	Name:    "consistent-offsets",
	Promise: "one offset never holds two records",
	Judge:   eachTopic("producer or consumer that tells offsets", judgeOffsets),
}

func judgeOrder(h history.History, t *history.Topic) Finding {
	if t.From != "" {
		return Finding{}
	}
	known := recordsOf(h, t)
	seen := make([]bool, len(t.Sends)+1)
	// latest is, by producer, the entry of the present partition that was sent last.
	latest, partition := map[int]*history.Entry{}, 0
	var overtaken offences
	for i := range t.Log.Entries {
		entry := &t.Log.Entries[i]
		if entry.Position.Partition != partition {
			partition = entry.Position.Partition
			clear(latest)
		}
		if !known.current(entry.ID) || entry.Aborted || seen[entry.ID] || t.Sends[entry.ID-1].Outcome != history.Acknowledged {
			continue
		}
		seen[entry.ID] = true
		send := &t.Sends[entry.ID-1]
		if ahead := latest[send.Producer]; ahead != nil && ahead.ID > entry.ID {
			overtaken.add(send.Begin, func() string {
				return fmt.Sprintf("#%d is at %s, behind #%d at offset %d", entry.ID, place(t, entry.Position), ahead.ID, ahead.Position.Offset)
			})
		} else {
			latest[send.Producer] = entry
		}
	}
	finding := overtaken.finding("overtaken", fmt.Sprintf("records in %s are behind one that was sent later", t.Name))
	if finding.Status == Broken && produced(h, t, func(_ wire.Exchange, p wire.Partition) bool { return p.Producer == nil }) {
		finding.Hint = "without idempotence, a batch that is retried falls behind those that were in flight with it"
	}
	return ifRead(t, finding)
}

func judgeOffsets(h history.History, t *history.Topic) Finding {
	known, holders := recordsOf(h, t), slots{}
	for i := range t.Log.Entries {
		if entry := &t.Log.Entries[i]; known.current(entry.ID) {
			*holders.at(entry.Position) = int32(entry.ID)
		}
	}
	var conflicts offences
	claims := 0
	claim := func(id int, position history.Position, at time.Duration, how string) {
		if !known.current(id) {
			return
		}
		claims++
		if holder := holders.at(position); *holder == 0 {
			*holder = int32(id)
		} else if int(*holder) != id {
			conflicts.add(at, func() string {
				return fmt.Sprintf("#%d was %s at %s, which also held #%d", id, how, place(t, position), *holder)
			})
		}
	}
	for i := range t.Sends {
		if send := &t.Sends[i]; send.Placed {
			claim(send.ID, send.Position, send.End, "acknowledged")
		}
	}
	for i := range t.Deliveries {
		if delivery := &t.Deliveries[i]; delivery.Placed {
			claim(delivery.ID, delivery.Position, delivery.At, "read")
		}
	}
	if claims == 0 {
		return Finding{}
	}
	finding := conflicts.finding("conflict", fmt.Sprintf("times an offset of %s held two records", t.Name))
	if finding.Status == Broken {
		finding.Hint = lossHint(h, t)
	}
	return ifRead(t, finding)
}
