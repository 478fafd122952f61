// Package unseen formats the lists of what checks could not see.
package unseen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// These limits keep the output on one screen.
const (
	maxLines = 5
	maxNames = 3
)

// Lines returns the lines to show under each verdict. An entry that several verdicts share
// appears once, under the first of them, and names the others.
func Lines(verdicts []check.Verdict) [][]errmsg.Line {
	carriers := map[string][]int{}
	entries := make([][]string, len(verdicts))
	for i, verdict := range verdicts {
		for _, entry := range verdict.Unseen {
			if carriers[entry] == nil {
				entries[i] = append(entries[i], entry)
			}
			carriers[entry] = slices.Compact(append(carriers[entry], i))
		}
	}
	lines := make([][]errmsg.Line, len(verdicts))
	for i, own := range entries {
		for _, entry := range own[:min(len(own), maxLines)] {
			lines[i] = append(lines[i], errmsg.Line{Label: "unseen", Text: errmsg.Printable(entry) + alsoFor(verdicts, carriers[entry][1:])})
		}
		if more := len(own) - maxLines; more > 0 {
			lines[i] = append(lines[i], errmsg.Line{Label: "unseen", Text: fmt.Sprintf("and %d more; the JSON output and verdicts.jsonl list them all", more)})
		}
	}
	return lines
}

func alsoFor(verdicts []check.Verdict, others []int) string {
	if len(others) == 0 {
		return ""
	}
	var names []string
	for _, i := range others[:min(len(others), maxNames)] {
		names = append(names, errmsg.Printable(verdicts[i].Name))
	}
	text := strings.Join(names, ", ")
	if more := len(others) - maxNames; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return " (also for " + text + ")"
}
