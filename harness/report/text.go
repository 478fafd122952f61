// Package report words verdicts for people.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/advice"
)

// maxTimelineLines keeps a failure on one screen.
const maxTimelineLines = 14

// Text leads with the worst verdict: its promise, the size of the breach and examples.
// The other verdicts follow in a line each and then, unless all held, the timeline.
func Text(h history.History, verdicts []check.Verdict) string {
	if len(verdicts) == 0 {
		return "inconclusive: no check was named, so nothing was judged\n"
	}
	verdicts = slices.Clone(verdicts)
	slices.SortStableFunc(verdicts, func(a, b check.Verdict) int { return cmp.Compare(b.Status, a.Status) })
	worst := verdicts[0]

	lines := []advice.Line{{Label: "promise", Text: worst.Promise}}
	for _, detail := range worst.Details {
		lines = append(lines, advice.Line(detail))
	}
	lines = append(lines, sendLines(h)...)
	for _, other := range verdicts[1:] {
		lines = append(lines, advice.Line{Label: "also", Text: headline(other)})
	}
	text := headline(worst) + "\n" + advice.Table(lines)
	if worst.Status == check.Held {
		return text
	}
	return text + "\n" + Timeline(h, worst.Marks...)
}

func headline(verdict check.Verdict) string {
	return strings.TrimSuffix(fmt.Sprintf("%s %s: %s", verdict.Name, verdict.Status, verdict.Summary), ": ")
}

func sendLines(h history.History) []advice.Line {
	logged := map[int]bool{}
	for _, entry := range h.Log.Entries {
		logged[entry.ID] = true
	}
	landed, lastError := 0, ""
	for _, send := range h.Sends {
		if send.Outcome == history.Unknown && logged[send.ID] {
			landed++
		}
		lastError = cmp.Or(send.Error, lastError)
	}
	counts := fmt.Sprintf("%d acknowledged, %d rejected, %d unknown",
		h.Count(history.Acknowledged), h.Count(history.Rejected), h.Count(history.Unknown))
	if landed > 0 {
		counts += fmt.Sprintf(" (%d of those in the log; allowed)", landed)
	}
	lines := []advice.Line{{Label: "sends", Text: counts}}
	if lastError != "" {
		lines = append(lines, advice.Line{Label: "last error", Text: lastError})
	}
	return lines
}

// Timeline shows the events since the load began, timed from then. Of a long run it
// shows those around the first mark, or without marks the last ones.
func Timeline(h history.History, marks ...history.Event) string {
	events := slices.DeleteFunc(slices.Concat(h.Events, marks), func(e history.Event) bool { return e.At < h.Start })
	slices.SortStableFunc(events, func(a, b history.Event) int { return cmp.Compare(a.At, b.At) })
	from := len(events) - maxTimelineLines
	if len(marks) > 0 {
		from = min(from, slices.Index(events, marks[0])-maxTimelineLines/3)
	}
	from = max(from, 0)
	to := min(from+maxTimelineLines, len(events))

	var out strings.Builder
	if from > 0 {
		fmt.Fprintf(&out, "        ...  %d earlier\n", from)
	}
	for _, event := range events[from:to] {
		event.At -= h.Start
		fmt.Fprintf(&out, "  %s\n", event)
	}
	if to < len(events) {
		fmt.Fprintf(&out, "        ...  %d later\n", len(events)-to)
	}
	return out.String()
}
