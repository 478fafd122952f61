package load

import (
	"cmp"
	"slices"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
)

// entries gives each record of the log to a send: by its name, or to the send that was acknowledged
// at its offset, or else to one of the same payload that may have been written anywhere.
func (w *wireSends) entries(records []harness.Record) []history.Entry {
	sends := w.ledger.snapshot().Sends
	w.mu.Lock()
	defer w.mu.Unlock()
	type claim struct {
		history.Position
		payload
	}
	claims, loose := map[claim]history.Send{}, map[payload][]int{}
	for i, send := range sends {
		of := w.sends[i].payload
		switch key := (claim{send.Position, of}); {
		case send.Placed && send.End > claims[key].End: // The earlier of two was truncated.
			claims[key] = send
		case !send.Placed && send.Outcome == history.Acknowledged:
			loose[of] = slices.Insert(loose[of], 0, send.ID)
		case !send.Placed && send.Outcome == history.Unknown:
			loose[of] = append(loose[of], send.ID)
		}
	}
	var entries []history.Entry
	for _, record := range records {
		of, id := payloadOf(fromLog(record)), 0
		if name, hasName := w.nameOf(fromLog(record)); hasName {
			id = w.byName[name]
		}
		id = cmp.Or(id, claims[claim{history.Position{Partition: record.Partition, Offset: record.Offset}, of}].ID)
		if id == 0 && len(loose[of]) > 0 {
			id, loose[of] = loose[of][0], loose[of][1:]
		}
		// The program sent this payload once, so a copy that nothing else explains is its client's.
		if same := w.byPayload[of]; id == 0 && len(same) == 1 && w.sends[same[0]-1].reported && w.sends[same[0]-1].attempts > 1 {
			id = same[0]
		}
		if id != 0 {
			entries = append(entries, entryOf(id, record))
		}
	}
	return entries
}
