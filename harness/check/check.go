// Package check judges a history. It is pure: history in, verdicts out.
//
// A verdict has three values, because a run can fail to show anything. No check
// holds on a history in which nothing was acknowledged, no send came near a
// fault, or the final read did not finish.
package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

// Status is the outcome of a check. A higher one is worse.
type Status int

// The statuses. The zero value is none of them, so that a forgotten status cannot pass.
const (
	Held Status = iota + 1
	Inconclusive
	Broken
)

func (s Status) String() string {
	switch s {
	case Held:
		return "held"
	case Broken:
		return "broken"
	default:
		return "inconclusive"
	}
}

// Check is one promise, and the way to judge it.
type Check struct {
	// Name is short and has dashes, as in "no-loss".
	Name    string
	Promise string
	Judge   func(history.History) Finding
}

// Finding is what a judge found.
type Finding struct {
	Status Status
	// Summary gives the size of the breach, or the reason for doubt, in one line.
	Summary string
	Details []Detail
	// Marks point to moments on the timeline.
	Marks []history.Event
}

// Detail is one labelled line of a finding.
type Detail struct {
	Label, Text string
}

// Verdict is a check's finding on one history.
type Verdict struct {
	Name, Promise string
	Finding
}

// Run judges a history by each check.
func Run(h history.History, checks ...Check) []Verdict {
	doubt := weakness(h)
	verdicts := make([]Verdict, len(checks))
	for i, c := range checks {
		finding := inconclusive("the check has no judge, or its judge gave no status")
		if c.Judge != nil {
			if found := c.Judge(h); found.Status != 0 {
				finding = found
			}
		}
		// A breach stands however weak the run was.
		if finding.Status == Held && doubt != "" {
			finding = inconclusive(doubt)
		}
		verdicts[i] = Verdict{Name: c.Name, Promise: c.Promise, Finding: finding}
	}
	return verdicts
}

// Worst returns the status of a whole run. With no verdicts it is inconclusive.
func Worst(verdicts []Verdict) Status {
	if len(verdicts) == 0 {
		return Inconclusive
	}
	return slices.MaxFunc(verdicts, func(a, b Verdict) int { return int(a.Status - b.Status) }).Status
}

func inconclusive(reason string) Finding { return Finding{Status: Inconclusive, Summary: reason} }

// aftermath is how long after a fault's end a send still counts as meeting it. An
// election is over in milliseconds, and it is the next send that finds the leader gone.
const aftermath = time.Second

// weakness says why a history cannot show that anything held. It is empty for a sound run.
func weakness(h history.History) string {
	if h.Count(history.Acknowledged) == 0 {
		return fmt.Sprintf("none of %d sends was acknowledged, so nothing was shown", len(h.Sends))
	}
	// Faults that ended before the load only set the scene, provided that there was a later one.
	during := slices.DeleteFunc(slices.Clone(h.Faults), func(f history.Fault) bool { return f.End != 0 && f.End+aftermath < h.Start })
	if len(during) == 0 && len(h.Faults) > 0 {
		return fmt.Sprintf("%q was over before the load began; start the load first", h.Faults[len(h.Faults)-1].Spelling)
	}
	for _, fault := range during {
		if fault.MetNoTraffic {
			return fmt.Sprintf("no traffic met %q; aim it at links that are in use", fault.Spelling)
		}
		met := slices.ContainsFunc(h.Sends, func(send history.Send) bool {
			return send.End >= fault.Begin && (fault.End == 0 || send.Begin <= fault.End+aftermath)
		})
		if !met {
			return fmt.Sprintf("nothing was sent around %q; await more acknowledgements after injecting it", fault.Spelling)
		}
	}
	return ""
}
