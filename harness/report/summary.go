package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness/check"
)

const (
	// maxDetailed verdicts are shown whole, and maxVerdicts by their headlines.
	maxDetailed = 4
	maxVerdicts = 100
	maxDetails  = 16
)

// summary is the part of a page that is plain text, and so can be read without scripts.
type summary struct {
	Name, Began string
	// Status is a verdict's, or "failed" or "not judged".
	Status, Headline string
	// Failure is what a failure says after its first line.
	Failure, CutOff string
	Details, Facts  []check.Detail
	Others          []otherVerdict
	Output          string
}

type otherVerdict struct {
	Status, Headline string
	Details          []check.Detail
}

func summarize(run Run, thinned *omissions) summary {
	h, others := run.History, run.Verdicts
	s := summary{
		Name: label(run.Name), CutOff: clip(run.CutOff, lineBytes), Facts: clipDetails(run.Facts), Output: tail(run.Output, outputBytes),
		Status: "not judged", Headline: "no check was applied to this run",
	}
	if !run.Started.IsZero() {
		s.Began = run.Started.Add(h.Start).UTC().Format("2006-01-02 15:04:05.000 UTC")
	}
	switch {
	// A broken promise is the news, whatever else went wrong after it.
	case len(others) > 0 && (run.Failure == "" || others[0].Status == check.Broken):
		s.Status, s.Headline, s.Details, s.Failure = others[0].Status.String(), pageHeadline(others[0]), detailsOf(others[0]), run.Failure
		others = others[1:]
	case run.Failure != "":
		s.Status = "failed"
		s.Headline, s.Failure, _ = strings.Cut(run.Failure, "\n")
	}
	for _, line := range sendLines(h) {
		s.Details = append(s.Details, check.Detail(line))
	}
	if h.Rerun != "" {
		s.Details = append(s.Details, check.Detail{Label: "rerun", Text: h.Rerun})
	}
	s.Headline, s.Failure, s.Details = clip(s.Headline, lineBytes), clip(s.Failure, 4*lineBytes), clipDetails(s.Details)

	for i, verdict := range others[:min(len(others), maxVerdicts)] {
		other := otherVerdict{Status: verdict.Status.String(), Headline: clip(pageHeadline(verdict), 2*labelBytes)}
		if verdict.Status != check.Held && i < maxDetailed {
			other.Details = clipDetails(detailsOf(verdict))
		}
		s.Others = append(s.Others, other)
	}
	thinned.some(len(s.Others), len(others), "other verdicts are shown: the worst.")
	if s.Output != run.Output {
		thinned.add("Only the end of the program's output is shown; program.log has all %d bytes.", len(run.Output))
	}
	return s
}

func pageHeadline(verdict check.Verdict) string {
	return strings.TrimSuffix(verdict.Name+": "+verdict.Summary, ": ")
}

func detailsOf(verdict check.Verdict) []check.Detail {
	details := append([]check.Detail{{Label: "promise", Text: verdict.Promise}}, verdict.Details...)
	details = append(details, check.Detail{Label: "hint", Text: verdict.Hint})
	return slices.DeleteFunc(details, func(d check.Detail) bool { return d.Text == "" })
}

func clipDetails(details []check.Detail) (clipped []check.Detail) {
	for _, detail := range details[:min(len(details), maxDetails)] {
		clipped = append(clipped, check.Detail{Label: label(detail.Label), Text: clip(detail.Text, lineBytes)})
	}
	if more := len(details) - maxDetails; more > 0 {
		clipped = append(clipped, check.Detail{Text: fmt.Sprintf("and %d more lines", more)})
	}
	return clipped
}
