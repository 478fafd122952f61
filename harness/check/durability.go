package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// NoLoss is broken by an acknowledged record that the topic does not hold.
// A send that was rejected, or whose outcome is unknown, may be missing.
var NoLoss = Check{
	Name:    "no-loss",
	Promise: "a record whose send was acknowledged can be read afterwards",
	Judge:   eachTopic("producer", judgeLoss),
}

// NoDuplicates is broken by a record that the topic holds twice, whatever its send's outcome.
var NoDuplicates = Check{
	Name:    "no-duplicates",
	Promise: "a record that was sent once is in the log at most once",
	Judge:   eachTopic("producer", judgeDuplicates),
}

// NoPhantoms is broken by a record of the load's that was never sent, has changed, or was definitely rejected.
// Records of other producers are allowed.
var NoPhantoms = Check{
	Name:    "no-phantoms",
	Promise: "the log holds nothing that was unsent, corrupted or rejected",
	Judge:   eachTopic("producer", judgePhantoms),
}

func judgeLoss(h history.History, t *history.Topic) Finding {
	if t.From != "" {
		return Finding{}
	}
	if doubt := ifRead(t, held); doubt.Status != Held {
		return doubt
	}
	known := recordsOf(h, t)
	found := make([]bool, len(t.Sends)+1)
	for i := range t.Log.Entries {
		if id := t.Log.Entries[i].ID; known.sent(id) {
			found[id] = true
		}
	}
	var missing offences
	var first, last *history.Send
	owed := 0
	for i := range t.Sends {
		send := &t.Sends[i]
		if send.Outcome != history.Acknowledged || !known.current(i+1) {
			continue
		}
		if owed++; found[i+1] {
			continue
		}
		missing.add(send.End, func() string { return fmt.Sprintf("#%d", send.ID) })
		if first == nil || send.End < first.End {
			first = send
		}
		if last == nil || send.End > last.End {
			last = send
		}
	}
	switch {
	case owed == 0 && t.Log.Recreated > 0:
		return inconclusive(fmt.Sprintf("nothing was acknowledged since %s was created again; await more acknowledgements after that", t.Name))
	case missing.count == 0:
		return held
	}
	return Finding{
		Status:  Broken,
		Summary: fmt.Sprintf("%d of %d acknowledged records are missing from %s", missing.count, owed, t.Name),
		Details: []Detail{{"missing", fmt.Sprintf("%s, acknowledged between %s and %s", missing.list(" "), moment(h, first.End), moment(h, last.End))}},
		Marks:   []history.Event{{At: first.End, Text: fmt.Sprintf("#%d acknowledged   <- first missing record", first.ID)}},
		Hint:    lossHint(h, t),
	}
}

// produced reports whether some Produce request for a topic was of a kind.
func produced(h history.History, t *history.Topic, kind func(wire.Exchange, wire.Partition) bool) bool {
	return slices.ContainsFunc(h.Wire.Exchanges, func(e wire.Exchange) bool {
		return e.API == wire.Produce && slices.ContainsFunc(e.Partitions, func(p wire.Partition) bool { return p.Topic == t.Name && kind(e, p) })
	})
}

func lossHint(h history.History, t *history.Topic) string {
	for _, acks := range []int{0, 1} {
		if produced(h, t, func(e wire.Exchange, _ wire.Partition) bool { return e.Acks == acks }) {
			return fmt.Sprintf("these records were sent with acks=%d", acks)
		}
	}
	if slices.ContainsFunc(h.Faults, func(f history.Fault) bool { return strings.HasPrefix(f.Spelling, "elect-unclean") }) {
		return "an unclean election drops what only the old leader had"
	}
	return ""
}

func judgeDuplicates(h history.History, t *history.Topic) Finding {
	if t.From != "" {
		return Finding{}
	}
	known := recordsOf(h, t)
	var repeated offences
	logged := 0
	for id, count := range known.copies(t.Log) {
		if count > 0 {
			logged++
		}
		if count > 1 {
			repeated.add(known.begin(id), func() string { return placesOf(t, id) })
		}
	}
	finding := repeated.finding("repeated", fmt.Sprintf("of %d records are in %s more than once", logged, t.Name))
	switch {
	case finding.Status == Held:
	case produced(h, t, func(_ wire.Exchange, p wire.Partition) bool { return p.Producer == nil }):
		finding.Hint = "the producer is not idempotent, so a retry after a lost reply writes a record again"
	case produced(h, t, func(wire.Exchange, wire.Partition) bool { return true }):
		finding.Hint = "idempotence covers the client's own retries, but a record that the application sends again is a new one"
	}
	return ifRead(t, finding)
}

func placesOf(t *history.Topic, id int) string {
	var places offences
	for i := range t.Log.Entries {
		if entry := &t.Log.Entries[i]; entry.ID == id && !entry.Aborted {
			places.add(0, func() string { return place(t, entry.Position) })
		}
	}
	return fmt.Sprintf("#%d at %s", id, places.list(" and "))
}

func judgePhantoms(h history.History, t *history.Topic) Finding {
	known := recordsOf(h, t)
	var phantoms offences
	for i := range t.Log.Entries {
		entry, fault := &t.Log.Entries[i], ""
		switch {
		case !known.sent(entry.ID):
			fault = "was never sent"
		case entry.Corrupt:
			fault = "is not what was sent"
		case t.From == "" && !entry.Aborted && t.Sends[entry.ID-1].Outcome == history.Rejected:
			fault = "was rejected: " + errmsg.Printable(t.Sends[entry.ID-1].Error)
		default:
			continue
		}
		phantoms.add(cmp.Or(known.begin(entry.ID), h.End), func() string { return fmt.Sprintf("#%d at %s %s", entry.ID, place(t, entry.Position), fault) })
	}
	return ifRead(t, phantoms.finding("phantom", fmt.Sprintf("records in %s should not be there", t.Name)))
}
