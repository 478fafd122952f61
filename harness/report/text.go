// Package report words verdicts for people.
package report

import (
	"cmp"
	"fmt"
	"path/filepath"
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
	var next []advice.Line
	if worst.Hint != "" {
		next = append(next, advice.Line{Label: "hint", Text: worst.Hint})
	}
	if h.Evidence != "" {
		next = append(next, advice.Line{Label: "evidence", Text: filepath.Join(h.Evidence, Page)})
	}
	if h.Rerun != "" {
		next = append(next, advice.Line{Label: "rerun", Text: h.Rerun})
	}
	return strings.TrimRight(text+"\n"+Timeline(h, worst.Marks...)+"\n"+advice.Table(next), "\n") + "\n"
}

func headline(verdict check.Verdict) string {
	return strings.TrimSuffix(fmt.Sprintf("%s %s: %s", verdict.Name, verdict.Status, verdict.Summary), ": ")
}

func sendLines(h history.History) []advice.Line {
	if len(h.Topics) == 0 {
		return nil
	}
	landed, lastError := 0, ""
	for _, topic := range h.Topics {
		unknown := map[int]bool{}
		for _, send := range topic.Sends {
			if lastError = cmp.Or(send.Error, lastError); send.Outcome == history.Unknown {
				unknown[send.ID] = true
			}
		}
		for _, entry := range topic.Log.Entries {
			if unknown[entry.ID] {
				landed++
				delete(unknown, entry.ID)
			}
		}
	}
	counts := fmt.Sprintf("%d acknowledged, %d rejected, %d unknown",
		h.Count(history.Acknowledged), h.Count(history.Rejected), h.Count(history.Unknown))
	if landed > 0 {
		counts += fmt.Sprintf(" (%d of those are in the log; allowed)", landed)
	}
	lines := []advice.Line{{Label: "sends", Text: counts}}
	if lastError != "" {
		lines = append(lines, advice.Line{Label: "last error", Text: advice.Printable(lastError)})
	}
	return lines
}

// Timeline shows the events since the load began, timed from then. Of a long run it
// shows those around the first mark, or without marks the last ones.
func Timeline(h history.History, marks ...history.Event) string {
	events := slices.DeleteFunc(slices.Concat(h.Events, marks), func(e history.Event) bool { return e.At < h.Start && !slices.Contains(marks, e) })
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
		event.At, event.Text = event.At-h.Start, advice.Printable(event.Text)
		fmt.Fprintf(&out, "  %s\n", event)
	}
	if to < len(events) {
		fmt.Fprintf(&out, "        ...  %d later\n", len(events)-to)
	}
	return out.String()
}
