package check

import (
	"fmt"
	"slices"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

// AtomicTransactions is broken by a consumer that processed an aborted record, and by a transaction that
// the log holds in part, or otherwise than its producer was told.
var AtomicTransactions = Check{
	Name:    "atomic-transactions",
	Promise: "consumers see all of a committed transaction, and nothing of an aborted one",
	Judge:   eachTopic("transaction", judgeAtomicity),
}

// ExactlyOnce is broken by a record that a transform copied twice, or not at all.
var ExactlyOnce = Check{
	Name:    "exactly-once",
	Promise: "a transform commits one output for each record of its input",
	Judge:   eachTopic("transform", judgeExactlyOnce),
}

func judgeAtomicity(h history.History, t *history.Topic) Finding {
	if len(t.Transactions) == 0 && !slices.ContainsFunc(t.Log.Entries, func(e history.Entry) bool { return e.Transactional }) {
		return Finding{}
	}
	if doubt := ifRead(t, held); doubt.Status != Held {
		return doubt
	}
	return worse(judgeAbortedReads(h, t), judgeTears(t))
}

func judgeAbortedReads(h history.History, t *history.Topic) Finding {
	known := recordsOf(h, t)
	committed, hasAborted, abortedAt := known.copies(t.Log), make([]bool, len(known.sends)+1), slots{}
	for i := range t.Log.Entries {
		if entry := &t.Log.Entries[i]; entry.Aborted && known.current(entry.ID) {
			hasAborted[entry.ID], *abortedAt.at(entry.Position) = true, int32(entry.ID)
		}
	}
	var reads offences
	for i := range t.Deliveries {
		d := &t.Deliveries[i]
		if known.sent(d.ID) && hasAborted[d.ID] && (committed[d.ID] == 0 || d.Placed && int(*abortedAt.at(d.Position)) == d.ID) {
			reads.add(d.At, func() string { return fmt.Sprintf("#%d was processed, and its transaction was aborted", d.ID) })
		}
	}
	finding := reads.finding("aborted", fmt.Sprintf("aborted records of %s reached a consumer", t.Name))
	if finding.Status == Broken {
		finding.Hint = "a consumer gets aborted records unless its isolation level is read_committed"
	}
	return finding
}

func judgeTears(t *history.Topic) Finding {
	visible := make([]int, len(t.Transactions)+1)
	for i := range t.Log.Entries {
		if entry := &t.Log.Entries[i]; !entry.Aborted && entry.Transaction > 0 && int(entry.Transaction) < len(visible) {
			visible[entry.Transaction]++
		}
	}
	var torn offences
	for i, transaction := range t.Transactions {
		all, none := visible[i+1] >= len(transaction.Records), visible[i+1] == 0
		whole := [...]bool{history.Unknown: all || none, history.Acknowledged: all, history.Rejected: none}
		told := [...]string{history.Unknown: "had no outcome", history.Acknowledged: "was committed", history.Rejected: "was aborted"}
		if outcome := min(transaction.Outcome, history.Rejected); !whole[outcome] && transaction.Begin >= t.Log.Recreated {
			torn.add(transaction.Begin, func() string {
				return fmt.Sprintf("transaction %d %s, and %d of its %d records can be read", i+1, told[outcome], visible[i+1], len(transaction.Records))
			})
		}
	}
	return torn.finding("torn", fmt.Sprintf("of %d transactions in %s are torn", len(t.Transactions), t.Name))
}

func judgeExactlyOnce(h history.History, t *history.Topic) Finding {
	source, copied := h.Topic(t.From)
	if !copied {
		return Finding{}
	}
	if doubt := ifRead(&source, held); doubt.Status != Held {
		return doubt
	}
	known := recordsOf(h, t)
	inputs := known.copies(source.Log)
	var repeated, missing offences
	for id, outputs := range known.copies(t.Log) {
		switch {
		case !known.current(id):
		case outputs > max(inputs[id], 1):
			repeated.add(known.begin(id), func() string { return placesOf(t, id) })
		case outputs == 0 && inputs[id] > 0:
			missing.add(known.begin(id), func() string { return fmt.Sprintf("#%d", id) })
		}
	}
	finding := ifRead(t, repeated.finding("repeated", fmt.Sprintf("records of %s were committed to %s more than once", t.From, t.Name)))
	if finding.Status != Held || missing.count == 0 {
		return finding
	}
	finding = missing.finding("missing", fmt.Sprintf("records of %s never reached %s", t.From, t.Name))
	finding.Details[0].Text = missing.list(" ")
	if reason := (need{[]string{t.From, t.Name}, true}).unserved(h); reason != "" {
		return inconclusive(finding.Summary + ", but the cluster could not serve: " + reason)
	}
	if known.recreated > 0 {
		return inconclusive(finding.Summary + ", but the transform had begun on an earlier topic of the same name")
	}
	return finding
}
