package report

import (
	"html/template"
	"io"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
)

// Page is the name of the report in a bundle.
const Page = "report.html"

// Run is all that a report shows.
type Run struct {
	// Name is that of the test or the scenario.
	Name    string
	History history.History
	// Verdicts is empty if nothing was judged.
	Verdicts []check.Verdict
	// Failure is what ended the run, if that was no verdict.
	Failure string
	// CutOff says why the evidence is not whole. It is empty if it is.
	CutOff string
	// Facts are the versions, the runtime, the seed and the config.
	Facts []check.Detail
	// Started is when the history's clock read 0. Nodes stamp their logs in UTC.
	Started time.Time
	// Logs are the nodes', by id. Output is that of the program under test.
	Logs   map[int]string
	Output string
}

var page = template.Must(template.New(Page).Parse(`<!doctype html><meta charset="utf-8"><title>{{.Name}}</title><pre>{{.Text}}</pre>`))

// HTML writes one page that needs no network.
func HTML(w io.Writer, run Run) error {
	return page.Execute(w, struct{ Name, Text string }{run.Name, Text(run.History, run.Verdicts)})
}
