package matchers_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/matchers"
)

func TestEveryFailureMessageSaysWhatWasUnseen(t *testing.T) {
	finding := func(status check.Status) check.Check {
		return check.Check{Name: "mine", NeedsNoLoad: true, Judge: func(history.History) check.Finding {
			return check.Finding{Status: status, Summary: "of one client", Unseen: []string{"its buffer"}}
		}}
	}
	var messages []string
	g, h := NewGomega(func(message string, _ ...int) { messages = append(messages, message) }), history.History{}
	g.Expect(h).To(matchers.Uphold(finding(check.Broken)))
	g.Expect(h).To(matchers.Uphold(finding(check.Inconclusive)))
	g.Expect(h).NotTo(matchers.Uphold(finding(check.Held)))
	g.Expect(h).To(matchers.Break(finding(check.Held), ""))
	NewWithT(t).Expect(messages).To(And(HaveLen(4), HaveEach(MatchRegexp(`(?s)mine \w+: of one client.*unseen +its buffer`))))
}
