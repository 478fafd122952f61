package check

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// NoHang is broken by a send, or a consumer that was told to stop, that did not return while the cluster could serve.
var NoHang = Check{
	Name:    "no-hang",
	Promise: "once the cluster can serve, every call returns",
	Judge:   eachTopic("producer", judgeHangs),
}

func judgeHangs(_ history.History, t *history.Topic) Finding {
	var hung offences
	open := 0
	for i := range t.Sends {
		if send := &t.Sends[i]; send.Hung {
			hung.add(send.Begin, func() string { return fmt.Sprintf("the send of #%d", send.ID) })
		} else if send.End == 0 && !t.FromWire {
			open++
		}
	}
	for _, consumer := range t.Consumers {
		if consumer.Hung {
			hung.add(consumer.Begin, func() string { return "a member of group " + errmsg.Printable(consumer.Group) })
		}
	}
	if hung.count == 0 && open > 0 {
		return inconclusive(fmt.Sprintf("%d sends to %s had not returned, but the load did not wait for them; heal before it finishes", open, t.Name))
	}
	return hung.finding("hung", fmt.Sprintf("calls on %s never returned", t.Name))
}

// RecoversWithin is broken if, around a fault, a producer waits longer than limit for an acknowledgement, or a group
// for a record that is there. If only the time in which the cluster could not serve makes it that long, it is inconclusive.
func RecoversWithin(limit time.Duration) Check {
	return Check{
		Name:    "recovers-within " + limit.String(),
		Promise: fmt.Sprintf("around each fault, progress stops for at most %s", limit),
		Judge:   func(h history.History) Finding { return judgeRecovery(h, limit) },
		invalid: positive("limit", limit),
	}
}

// LongestGap returns the longest time without progress around any fault, as RecoversWithin measures it.
func LongestGap(h history.History) (longest time.Duration) {
	faults := faultsDuring(h)
	for g := range gaps(h) {
		if _, met := g.fault(faults); met {
			longest = max(longest, g.end-g.begin)
		}
	}
	return longest
}

// gap is a time in which somebody waited.
type gap struct {
	begin, end time.Duration
	topic      *history.Topic
	// group is empty for a producer.
	group string
	// open marks a gap that progress never ended.
	open bool
}

func (g gap) fault(faults []history.Fault) (history.Fault, bool) {
	for _, fault := range faults {
		if around(fault, g.begin, g.end) {
			return fault, true
		}
	}
	return history.Fault{}, false
}

func (g gap) describe(fault history.Fault) string {
	what := "a producer to " + g.topic.Name
	if g.group != "" {
		what = fmt.Sprintf("group %s on %s", errmsg.Printable(g.group), g.topic.Name)
	}
	return fmt.Sprintf("%s made no progress for %s around %q", what, rounded(g.end-g.begin), fault.Spelling)
}

func judgeRecovery(h history.History, limit time.Duration) Finding {
	faults := faultsDuring(h)
	if len(faults) == 0 {
		return inconclusive("there was no fault to recover from")
	}
	var worst Finding
	longest := time.Duration(-1)
	for g := range gaps(h) {
		length := g.end - g.begin
		if length <= longest && !g.open && (length <= limit || worst.Status == Broken) {
			continue
		}
		fault, met := g.fault(faults)
		if !met {
			continue
		}
		finding := need{[]string{g.topic.Name, g.topic.From}, g.group != ""}.overdue(h, g.begin, g.end, limit, g.describe(fault))
		if finding.Status == Held && g.open {
			finding = inconclusive(g.describe(fault) + ", and the load finished before it had recovered")
		} else if finding.Status == Held {
			finding.Summary = fmt.Sprintf("the longest gap was %s", rounded(length))
		}
		finding.Marks = []history.Event{{At: g.begin, Text: "progress stops   <- the gap"}, {At: g.end, Text: "the gap ends"}}
		if finding.Status > worst.Status || finding.Status == worst.Status && length > longest {
			worst, longest = finding, length
		}
	}
	return worse(worst, held)
}

func gaps(h history.History) iter.Seq[gap] {
	return func(yield func(gap) bool) {
		for i := range h.Topics {
			if t := &h.Topics[i]; !producerGaps(h, t, yield) || !consumerGaps(h, t, yield) {
				return
			}
		}
	}
}

// producerGaps yields each send's own wait, so that a stalled partition is not hidden by the
// others, and each run of failures up to the acknowledgement that follows it.
func producerGaps(h history.History, t *history.Topic, yield func(gap) bool) bool {
	var turnedAway []wire.Connection
	if t.FromWire {
		turnedAway = slices.DeleteFunc(slices.Clone(h.Wire.Connections), func(c wire.Connection) bool { return !c.Failed() || c.Answered > 0 })
	}
	failing := gap{topic: t}
	for i := range t.Sends {
		send := &t.Sends[i]
		for ; len(turnedAway) > 0 && turnedAway[0].Opened < send.Begin; turnedAway = turnedAway[1:] {
			if !failing.open && i > 0 {
				failing.begin, failing.open = turnedAway[0].Opened, true
			}
		}
		if send.Outcome != history.Acknowledged {
			if !failing.open {
				failing.begin, failing.end, failing.open = send.Begin, 0, true
			}
			failing.end = max(failing.end, cmp.Or(send.End, h.End))
			if send.Hung && !yield(gap{begin: send.Begin, end: h.End, topic: t, open: true}) {
				return false
			}
			continue
		}
		wait := gap{begin: send.Begin, end: send.End, topic: t}
		if failing.open {
			wait.begin, failing.open = failing.begin, false
		}
		if !yield(wait) {
			return false
		}
	}
	return !failing.open || yield(failing)
}

// consumerGaps yields the wait for each record, from when it was there and the one before it had been processed.
func consumerGaps(h history.History, t *history.Topic, yield func(gap) bool) bool {
	known := recordsOf(h, t)
	for _, g := range groupsOf(t) {
		processed, previous := make([]bool, len(known.sends)+1), map[int]time.Duration{}
		for i := range t.Deliveries {
			d := &t.Deliveries[i]
			if !g.members[d.Consumer] || !known.current(d.ID) {
				continue
			}
			send := &known.sends[d.ID-1]
			wait := gap{begin: max(send.End, previous[d.Position.Partition], g.Begin), end: d.At, topic: t, group: g.Group}
			if !processed[d.ID] && send.Outcome == history.Acknowledged && wait.begin < wait.end && !yield(wait) {
				return false
			}
			processed[d.ID], previous[d.Position.Partition] = true, d.At
		}
		// A partition whose last record never came is still waited for.
		for i, entry := range t.Log.Entries {
			last := i+1 == len(t.Log.Entries) || t.Log.Entries[i+1].Position.Partition != entry.Position.Partition
			if last && !entry.Aborted && known.current(entry.ID) && !processed[entry.ID] &&
				!yield(gap{max(previous[entry.Position.Partition], g.Begin), h.End, t, g.Group, true}) {
				return false
			}
		}
	}
	return true
}
