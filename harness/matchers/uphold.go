package matchers

import (
	"errors"
	"fmt"

	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
)

// Uphold matches a history on which every check holds. Negated, it matches one on
// which some check is broken. An inconclusive history fails either way.
//
// Eventually(k.History).Should(Uphold(...)) waits until the wire has shown enough.
func Uphold(checks ...check.Check) types.GomegaMatcher { return &upholdMatcher{checks: checks} }

// Break matches a history on which a check is broken, and whose verdict's summary matches a regular expression.
func Break(c check.Check, summary string) types.GomegaMatcher {
	return gomega.And(gomega.Not(Uphold(c)), gomega.WithTransform(func(h history.History) string { return check.Run(h, c)[0].Summary }, gomega.MatchRegexp(summary)))
}

type upholdMatcher struct {
	checks []check.Check
	text   string
}

func (m *upholdMatcher) Match(actual any) (bool, error) {
	h, ok := actual.(history.History)
	if !ok {
		return false, fmt.Errorf("this matcher needs a history.History, not %T; pass load.Finish() or k.History()", actual)
	}
	verdicts := check.Run(h, m.checks...)
	evidence.Judged(h, verdicts)
	m.text = report.Text(h, verdicts)
	if check.Worst(verdicts) == check.Inconclusive {
		return false, errors.New(m.text)
	}
	return check.Worst(verdicts) == check.Held, nil
}

func (m *upholdMatcher) FailureMessage(any) string { return m.text }

func (m *upholdMatcher) NegatedFailureMessage(any) string {
	return "Expected a broken promise, but " + m.text
}
