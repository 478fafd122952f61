package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

// aftermath is how long after a fault's end a send still counts as meeting it. An
// election is over in milliseconds, and it is the next send that finds the leader gone.
const aftermath = time.Second

// around reports whether a stretch of time met a fault.
func around(fault history.Fault, begin, end time.Duration) bool {
	return end >= fault.Begin && (fault.End == 0 || begin <= fault.End+aftermath)
}

// faultsDuring leaves out those that only set the scene, or came after the load.
func faultsDuring(h history.History) []history.Fault {
	return slices.DeleteFunc(slices.Clone(h.Faults), func(f history.Fault) bool { return f.Begin > h.End || f.End != 0 && f.End < h.Start })
}

// weakness says why a history cannot show that anything held. It is empty for a sound run.
func weakness(h history.History) string {
	for _, topic := range h.Topics {
		if topic.From == "" && topic.Count(history.Acknowledged) == 0 {
			return fmt.Sprintf("none of %d sends to %s was acknowledged, so nothing was shown", len(topic.Sends), topic.Name)
		}
	}
	during := faultsDuring(h)
	switch {
	case len(h.Topics) == 0:
		return "no load ran, so nothing was shown"
	case len(during) == 0 && len(h.Faults) > 0:
		return fmt.Sprintf("%q was not in force during the load; start the load first", h.Faults[len(h.Faults)-1].Spelling)
	}
	for _, fault := range during {
		if fault.MetNoTraffic {
			return fmt.Sprintf("no traffic met %q; aim it at what is in use", fault.Spelling)
		}
		if !slices.ContainsFunc(h.Topics, func(topic history.Topic) bool { return attempted(h, topic, fault) }) {
			return fmt.Sprintf("nothing was sent around %q; await more acknowledgements after injecting it", fault.Spelling)
		}
	}
	return ""
}

func attempted(h history.History, topic history.Topic, fault history.Fault) bool {
	// Sends are in order of Begin, and one that met the fault is nearly always among the last that began in time.
	inTime := sort.Search(len(topic.Sends), func(i int) bool { return !around(fault, topic.Sends[i].Begin, math.MaxInt64) })
	for i := inTime - 1; i >= 0; i-- {
		if cmp.Or(topic.Sends[i].End, h.End) >= fault.Begin {
			return true
		}
	}
	return topic.FromWire && slices.ContainsFunc(h.Wire.Connections, func(c wire.Connection) bool {
		return c.Failed() && c.Opened >= fault.Begin && around(fault, c.Opened, c.Closed)
	})
}

// need is what a client must be able to reach.
type need struct {
	topics       []string
	coordinators bool
}

func (n need) struckBy(outage history.Outage) bool {
	if outage.Topic == "" {
		return n.coordinators
	}
	return slices.Contains(n.topics, outage.Topic)
}

// excused returns for how much of a stretch of time the cluster could not serve, and one reason why.
func (n need) excused(h history.History, begin, end time.Duration) (total time.Duration, reason string) {
	for _, outage := range h.Outages { // They are in order of Begin.
		from, to := max(outage.Begin, begin), min(cmp.Or(outage.End, end), end)
		if n.struckBy(outage) && from < to {
			total, begin, reason = total+to-from, to, outage.Reason
		}
	}
	return total, reason
}

// unserved says why the cluster could not serve at the end of the run. It is empty if it could.
func (n need) unserved(h history.History) string {
	for _, outage := range h.Outages {
		if n.struckBy(outage) && outage.Begin <= h.End && (outage.End == 0 || outage.End > h.End) {
			return outage.Reason
		}
	}
	return ""
}

// overdue judges a wait against a limit. One that only an outage made too long is inconclusive.
func (n need) overdue(h history.History, begin, end, limit time.Duration, summary string) Finding {
	if end-begin <= limit {
		return held
	}
	excused, reason := n.excused(h, begin, end)
	if end-begin-excused > limit {
		return Finding{Status: Broken, Summary: summary}
	}
	finding := inconclusive(fmt.Sprintf("%s, but for %s of that the cluster could not serve", summary, rounded(excused)))
	finding.Details = []Detail{{"because", reason}}
	return finding
}
