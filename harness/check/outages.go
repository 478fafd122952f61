package check

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/checks"
)

// excused returns for how much of a stretch of time the cluster could not serve a client, and one reason why.
func excused(h history.History, demand checks.Demand, begin, end time.Duration) (total time.Duration, reason string) {
	for _, outage := range h.Outages { // They are in order of Begin.
		from, to := max(outage.Begin, begin), min(cmp.Or(outage.End, end), end)
		if from < to && demand.BlockedBy(outage) {
			total, begin, reason = total+to-from, to, outage.Reason
		}
	}
	return total, reason
}

// unserved says why the cluster could not serve a client at the end of the run. It is empty if it could.
func unserved(h history.History, demand checks.Demand) string {
	for _, outage := range h.Outages {
		if demand.BlockedBy(outage) && outage.Begin <= h.End && (outage.End == 0 || outage.End > h.End) {
			return outage.Reason
		}
	}
	return ""
}

// overdue judges a wait against a limit. A wait that only an outage made too long is inconclusive.
func overdue(h history.History, demand checks.Demand, begin, end, limit time.Duration, summary string) Finding {
	if end-begin <= limit {
		return held
	}
	blocked, reason := excused(h, demand, begin, end)
	if end-begin-blocked > limit {
		return Finding{Status: Broken, Summary: summary}
	}
	finding := inconclusive(fmt.Sprintf("%s, but for %s of that the cluster could not serve", summary, rounded(blocked)))
	finding.Details = []Detail{{"because", reason}}
	return finding
}
