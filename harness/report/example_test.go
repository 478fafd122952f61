package report_test

import (
	"fmt"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/report"
)

func ExampleText() {
	h := history.History{Topics: []history.Topic{{
		Name:  "orders",
		Sends: []history.Send{{ID: 1, Begin: 1, End: 2, Outcome: history.Acknowledged}, {ID: 2, Begin: 3, End: 4, Outcome: history.Acknowledged}},
		Log:   history.Log{Entries: []history.Entry{{ID: 1}}, Complete: true},
	}}}
	headline, _, _ := strings.Cut(report.Text(h, check.Run(h, check.NoLoss)), "\n")
	fmt.Println(headline)
	// Output: no-loss broken: 1 of 2 acknowledged records are missing from orders
}
