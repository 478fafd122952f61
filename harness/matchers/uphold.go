package matchers

import (
	"errors"
	"fmt"

	"github.com/onsi/gomega/types"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/report"
)

// Uphold matches a history on which every check holds. Negated, it matches one on
// which some check is broken. An inconclusive history fails either way.
func Uphold(checks ...check.Check) types.GomegaMatcher { return &upholdMatcher{checks: checks} }

type upholdMatcher struct {
	checks []check.Check
	text   string
}

func (m *upholdMatcher) Match(actual any) (bool, error) {
	h, ok := actual.(history.History)
	if !ok {
		return false, fmt.Errorf("this matcher needs a history.History, not %T; pass load.Finish()", actual)
	}
	verdicts := check.Run(h, m.checks...)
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
