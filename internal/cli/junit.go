package cli

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
)

// A scenario is a suite and a check is a case. A broken promise is a failure.
// Whatever showed nothing is an error, since CI takes a skipped case for a pass.
type (
	junitSuites struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suites []junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		Name string `xml:"name,attr"`
		junitCounts
		Time  string      `xml:"time,attr"`
		Cases []junitCase `xml:"testcase"`
	}
	junitCounts struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
	}
	junitCase struct {
		Name    string        `xml:"name,attr"`
		Class   string        `xml:"classname,attr"`
		Failure *junitProblem `xml:"failure"`
		Error   *junitProblem `xml:"error"`
	}
	junitProblem struct {
		Type    string `xml:"type,attr"`
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
)

func (c *junitCounts) add(test junitCase) {
	c.Tests++
	if test.Failure != nil {
		c.Failures++
	}
	if test.Error != nil {
		c.Errors++
	}
}

func junitCases(r runner.Result) (cases []junitCase) {
	for _, v := range r.Verdicts {
		test := junitCase{Name: v.Name, Class: r.Name}
		problem := &junitProblem{Type: v.Status.String(), Message: v.Summary, Text: report.Text(r.History, []check.Verdict{v})}
		if v.Status == check.Broken {
			test.Failure = problem
		} else if v.Status != check.Held {
			test.Error = problem
		}
		cases = append(cases, test)
	}
	if r.Failure != "" {
		message, _, _ := strings.Cut(r.Failure, "\n")
		cases = append(cases, junitCase{Name: "run", Class: r.Name, Error: &junitProblem{Type: r.Outcome.String(), Message: message, Text: r.Text()}})
	}
	return cases
}

// writeJUnit does nothing without a file.
func writeJUnit(file string, results []runner.Result) error {
	if file == "" {
		return nil
	}
	var all junitSuites
	for _, r := range results {
		suite := junitSuite{Name: r.Name, Time: fmt.Sprintf("%.3f", r.Took.Seconds()), Cases: junitCases(r)}
		for _, test := range suite.Cases {
			suite.add(test)
			all.add(test)
		}
		all.Suites = append(all.Suites, suite)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(file), 0o755)
	}
	if err == nil {
		err = os.WriteFile(file, []byte(xml.Header+string(text)+"\n"), 0o644)
	}
	if err != nil {
		return fmt.Errorf("write the JUnit file: %w; give --junit a writable path", err)
	}
	return nil
}
