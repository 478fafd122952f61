package check

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

// records looks up what is known of a topic's records by id. A history may name any id, so each lookup is guarded.
type records struct {
	// sends are those of the topic's source, if a transform wrote it.
	sends []history.Send
	// recreated is when the topic, or its source, last became another one.
	recreated time.Duration
}

func recordsOf(h history.History, t *history.Topic) records {
	if source, copied := h.Topic(t.From); copied {
		return records{source.Sends, max(source.Log.Recreated, t.Log.Recreated)}
	}
	return records{t.Sends, t.Log.Recreated}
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
