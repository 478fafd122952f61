package check

import (
	"cmp"
	"sort"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/checks"
)

// advance is the first time that a group processed a record.
type advance struct {
	partition int
	at        time.Duration
	// waitingSince is when that record, or one that the group processed later, could first be read.
	waitingSince time.Duration
}

// advancesOf leaves out repeated records, since a group that reads them again is no further than before.
func advancesOf(t *history.Topic, g checks.Group, known records, partitionOf func(int) int, readable func(time.Duration) time.Duration) []advance {
	processed := make([]bool, len(known.sends)+1)
	advances := make([]advance, 0, min(len(t.Deliveries), len(known.sends)))
	for i := range t.Deliveries {
		d := &t.Deliveries[i]
		if !g.Has(d.Consumer) || !known.current(d.ID) || processed[d.ID] {
			continue
		}
		next := advance{partition: d.Position.Partition, at: d.At, waitingSince: d.At}
		if !d.Placed {
			next.partition = partitionOf(d.ID)
		}
		if send := &known.sends[d.ID-1]; send.Outcome == history.Acknowledged {
			next.waitingSince = readable(send.End)
		}
		processed[d.ID], advances = true, append(advances, next)
	}
	// The record that ends a stall may have been acknowledged late, or never.
	earliest := map[int]time.Duration{}
	for i := len(advances) - 1; i >= 0; i-- {
		a := &advances[i]
		if later, found := earliest[a.partition]; found {
			a.waitingSince = min(a.waitingSince, later)
		}
		earliest[a.partition] = a.waitingSince
	}
	return advances
}

// consumerGaps visits the wait for each new record, from when one could be read and the one before it had been processed.
func consumerGaps(h history.History, t *history.Topic, visit func(gap)) {
	if len(t.Consumers) == 0 {
		return
	}
	known := recordsOf(h, t)
	partitionOf, readable := known.partitions(t), readableAfter(h, known.source)
	for _, g := range checks.Groups(t) {
		previous, halted := map[int]time.Duration{}, allHalted(h, instancesOfGroup(h, t, g))
		for _, a := range advancesOf(t, g, known, partitionOf, readable) {
			if begin := max(a.waitingSince, previous[a.partition], g.Begin); begin < a.at {
				visit(gap{begin: begin, end: a.at, topic: t, partition: a.partition, group: &g, halted: halted})
			}
			previous[a.partition] = a.at
		}
		if g.Optional {
			continue
		}
		// The group is still waiting for the first record after the last that it processed.
		coverage, waiting := g.Coverage(t, len(known.sends), known.current), map[int]bool{}
		for _, i := range coverage.Missed {
			if entry := &t.Log.Entries[i]; !coverage.Passed(entry.Position) && !waiting[entry.Position.Partition] {
				partition := entry.Position.Partition
				waiting[partition] = true
				visit(gap{begin: min(max(readable(known.sends[entry.ID-1].End), previous[partition], g.Begin), h.End), end: h.End, topic: t, partition: partition, group: &g, halted: halted, open: true})
			}
		}
	}
}

// readableAfter returns a function that gives when a record that was written at a time could be read: once every transaction that had begun by then has ended.
func readableAfter(h history.History, t *history.Topic) func(time.Duration) time.Duration {
	ends := make([]time.Duration, len(t.Transactions)+1)
	for i, transaction := range t.Transactions {
		ends[i+1] = max(ends[i], cmp.Or(transaction.End, h.End))
	}
	return func(written time.Duration) time.Duration {
		return max(written, ends[sort.Search(len(t.Transactions), func(i int) bool { return t.Transactions[i].Begin > written })])
	}
}
