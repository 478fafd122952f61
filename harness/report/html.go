package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"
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

//go:embed page
var sources embed.FS

// source joins files of the page. A browser hashes them with Unix line ends, whatever a checkout made of those.
func source(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		content, _ := sources.ReadFile("page/" + name) // They are embedded.
		text.Write(content)
	}
	return strings.ReplaceAll(text.String(), "\r\n", "\n")
}

var layout = sync.OnceValue(func() *template.Template { return template.Must(template.New(Page).Parse(source("page.html"))) })

// document is what the layout is given.
type document struct {
	summary
	Chart chart
	// Thinned says what was left out to keep the page small.
	Thinned []string
	Policy  string
	Style   template.CSS
	Script  template.JS
}

// HTML writes one page that needs no network. However long the run, the page stays under 5 MB:
// it keeps the detail near marks and faults, and says what it left out.
func HTML(w io.Writer, run Run) error {
	run.Verdicts = worstFirst(run.Verdicts)
	style, script := source("page.css"), source("types.js", "dom.js", "series.js", "chart.js", "moment.js", "main.js")
	page := document{
		Style: template.CSS(style), Script: template.JS(script),
		Policy: fmt.Sprintf("default-src 'none'; style-src %s; script-src %s", policyHash(style), policyHash(script)),
	}
	thinned := new(omissions)
	page.summary = summarize(run, thinned)
	page.Chart = draw(run, thinned)
	page.Thinned = *thinned
	return layout().Execute(w, page)
}

func policyHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
