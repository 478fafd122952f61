package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

// maxExamples keeps a failure on one screen.
const maxExamples = 8

// NoLoss is broken by an acknowledged record that the topic does not hold.
// A send that was rejected, or whose outcome is unknown, may be missing.
var NoLoss = Check{
	Name:    "no-loss",
	Promise: "a record whose send was acknowledged can be read afterwards",
	Judge:   judgeLoss,
}

// NoDuplicates is broken by a record that the topic holds twice, whatever its send's outcome.
var NoDuplicates = Check{
	Name:    "no-duplicates",
	Promise: "a record that was sent once is in the log at most once",
	Judge:   judgeDuplicates,
}

func judgeLoss(h history.History) Finding {
	if doubt := unreadable(h); doubt != "" {
		return inconclusive(doubt)
	}
	found := map[int]bool{}
	for _, entry := range h.Log.Entries {
		found[entry.ID] = true
	}
	var missing []history.Send
	for _, send := range h.Sends {
		if send.Outcome == history.Acknowledged && !found[send.ID] {
			missing = append(missing, send)
		}
	}
	if len(missing) == 0 {
		return Finding{Status: Held}
	}
	slices.SortStableFunc(missing, func(a, b history.Send) int { return cmp.Compare(a.End, b.End) })
	first, last := missing[0], missing[len(missing)-1]
	return Finding{
		Status:  Broken,
		Summary: fmt.Sprintf("%d of %d acknowledged records are missing from %s", len(missing), h.Count(history.Acknowledged), h.Topic),
		Details: []Detail{{"missing", fmt.Sprintf("%s, acknowledged between %+.3fs and %+.3fs",
			examples(missing, " ", func(send history.Send) string { return fmt.Sprintf("#%d", send.ID) }),
			(first.End - h.Start).Seconds(), (last.End - h.Start).Seconds())}},
		Marks: []history.Event{{At: first.End, Text: fmt.Sprintf("#%d acknowledged   <- first missing record", first.ID)}},
	}
}

func judgeDuplicates(h history.History) Finding {
	places := map[int][]history.Entry{}
	for _, entry := range h.Log.Entries {
		places[entry.ID] = append(places[entry.ID], entry)
	}
	var repeated []history.Send
	for _, send := range h.Sends {
		if len(places[send.ID]) > 1 {
			repeated = append(repeated, send)
		}
	}
	if len(repeated) == 0 {
		if doubt := unreadable(h); doubt != "" {
			return inconclusive(doubt)
		}
		return Finding{Status: Held}
	}
	return Finding{
		Status:  Broken,
		Summary: fmt.Sprintf("%d of %d records are in %s more than once", len(repeated), len(places), h.Topic),
		Details: []Detail{{"repeated", examples(repeated, "\n", func(send history.Send) string {
			return fmt.Sprintf("#%d at %s", send.ID, examples(places[send.ID], " and ", func(entry history.Entry) string {
				return fmt.Sprintf("%s/%d offset %d", h.Topic, entry.Partition, entry.Offset)
			}))
		})}},
		Marks: []history.Event{{At: repeated[0].Begin, Text: fmt.Sprintf("#%d sent   <- first repeated record", repeated[0].ID)}},
	}
}

// unreadable says why a record's absence from the final read would prove nothing.
func unreadable(h history.History) string {
	switch {
	case !h.Log.Complete:
		return "the final read did not finish: " + cmp.Or(h.Log.Obstacle, "it was never made")
	case len(h.Log.Entries) == 0 && h.Log.Foreign > 0:
		return fmt.Sprintf("none of the %d records in %s is recognisably the load's; keep its key or its value readable", h.Log.Foreign, h.Topic)
	}
	return ""
}

func examples[Item any](items []Item, separator string, word func(Item) string) string {
	var words []string
	for _, item := range items[:min(len(items), maxExamples)] {
		words = append(words, word(item))
	}
	if len(items) > maxExamples {
		words = append(words, fmt.Sprintf("and %d more", len(items)-maxExamples))
	}
	return strings.Join(words, separator)
}
