package check

import (
	"cmp"
	"fmt"
	"sort"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

// records looks up what is known of a topic's records by id. A history may name any id, so each lookup is guarded.
type records struct {
	// sends are those of the topic's source, if a transform wrote it.
	sends []history.Send
	// recreated is when the topic, or its source, last became another one.
	recreated time.Duration
	// source is the topic that the sends went to.
	source *history.Topic
}

func recordsOf(h history.History, t *history.Topic) records {
	if source, copied := h.Topic(t.From); copied {
		return records{source.Sends, max(source.Log.Recreated, t.Log.Recreated), &source}
	}
	return records{t.Sends, t.Log.Recreated, t}
}

func (r records) sent(id int) bool { return id >= 1 && id <= len(r.sends) }

// current reports whether a record was sent, and not to an earlier topic of the same name.
func (r records) current(id int) bool { return r.sent(id) && r.sends[id-1].Begin >= r.recreated }

func (r records) begin(id int) time.Duration {
	if !r.sent(id) {
		return 0
	}
	return r.sends[id-1].Begin
}

// copies counts, by id, the entries of a log that a read_committed consumer gets.
func (r records) copies(log history.Log) []int32 {
	copies := make([]int32, len(r.sends)+1)
	for i := range log.Entries {
		if entry := &log.Entries[i]; r.sent(entry.ID) && !entry.Aborted {
			copies[entry.ID]++
		}
	}
	return copies
}

// partitions returns a function that gives the partition of a record in a topic, or checks.AnyPartition if that is unknown.
func (r records) partitions(t *history.Topic) func(id int) int {
	logged := make([]int32, len(r.sends)+1)
	for i := range t.Log.Entries {
		if entry := &t.Log.Entries[i]; r.sent(entry.ID) {
			logged[entry.ID] = int32(entry.Position.Partition) + 1
		}
	}
	return func(id int) int {
		if send := &r.sends[id-1]; t.From == "" && (send.Placed || send.Routed) {
			return send.Position.Partition
		}
		return int(logged[id]) - 1
	}
}

// transactionOf returns the transaction that wrote an entry, or nil if that is unknown.
func transactionOf(t *history.Topic, entry *history.Entry) *history.Transaction {
	if entry.Transaction < 1 || int(entry.Transaction) > len(t.Transactions) {
		return nil
	}
	return &t.Transactions[entry.Transaction-1]
}

// ifRead turns held into inconclusive if the final read could have missed a breach.
func ifRead(t *history.Topic, finding Finding) Finding {
	switch {
	case finding.Status != Held:
		return finding
	case !t.Log.Complete:
		return inconclusive(fmt.Sprintf("the final read of %s did not finish: %s", t.Name, cmp.Or(t.Log.Obstacle, "it was never made")))
	case len(t.Log.Entries) == 0 && t.Log.Foreign > 0:
		return inconclusive(fmt.Sprintf("none of the %d records in %s is recognisably the load's; keep the id readable, or give the load a Format", t.Log.Foreign, t.Name))
	}
	return finding
}

// find returns the index of the first entry at or after a position.
func find(t *history.Topic, at history.Position) int {
	return sort.Search(len(t.Log.Entries), func(i int) bool {
		p := t.Log.Entries[i].Position
		return p.Partition > at.Partition || p.Partition == at.Partition && p.Offset >= at.Offset
	})
}

// slots holds an id for each position. Pages keep it small and quick although offsets have gaps.
type slots map[history.Position]*[slotsPerPage]int32

const slotsPerPage = 128

func (s slots) at(position history.Position) *int32 {
	slot := position.Offset & (slotsPerPage - 1)
	position.Offset -= slot
	page := s[position]
	if page == nil {
		page = new([slotsPerPage]int32)
		s[position] = page
	}
	return &page[slot]
}
