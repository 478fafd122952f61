package judge_test

import (
	"fmt"
	"os"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness/check"
)

// byCulprit ends a pattern for textOf, and matches a verdict that blames the culprit alone.
const byCulprit = `(?s).*\nby client ` + culprit + `\n`

// eachRun declares a mistake's specs as many times as -runs says.
func eachRun(mistake string, declare func(name string)) {
	for run := range *runs {
		if *runs > 1 {
			declare(fmt.Sprintf("%s (run %d)", mistake, run+1))
		} else {
			declare(mistake)
		}
	}
}

func labelled(labels []Labels) Labels { return slices.Concat(labels...) }

// textOf returns a finding's summary and its details, one on each line.
func textOf(finding check.Finding) string {
	text := finding.Summary + "\n"
	for _, detail := range finding.Details {
		text += detail.Label + " " + detail.Text + "\n"
	}
	return text
}

func programPath() string {
	GinkgoHelper()
	path, err := os.Executable()
	Expect(err).NotTo(HaveOccurred())
	return path
}
