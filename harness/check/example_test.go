package check_test

import (
	"fmt"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
)

// twoSends were both acknowledged, and the log holds only the first.
var twoSends = history.History{End: time.Second, Topics: []history.Topic{{
	Name: "orders",
	Sends: []history.Send{
		{ID: 1, Begin: 10 * time.Millisecond, End: 12 * time.Millisecond, Outcome: history.Acknowledged},
		{ID: 2, Begin: 20 * time.Millisecond, End: 900 * time.Millisecond, Outcome: history.Acknowledged},
	},
	Log: history.Log{Entries: []history.Entry{{ID: 1}}, Complete: true},
}}}

func ExampleRun() {
	for _, verdict := range check.Run(twoSends, check.NoLoss, check.NoDuplicates) {
		fmt.Println(verdict.Name, verdict.Status)
	}
	// Output:
	// no-loss broken
	// no-duplicates held
}

func ExampleCheck() {
	quick := check.Check{
		Name:    "quick-sends",
		Promise: "every send returns within half a second",
		Judge: func(h history.History) check.Finding {
			for _, send := range h.Topics[0].Sends {
				if took := send.End - send.Begin; took > 500*time.Millisecond {
					return check.Finding{Status: check.Broken, Summary: fmt.Sprintf("#%d took %s", send.ID, took)}
				}
			}
			return check.Finding{Status: check.Held}
		},
	}
	fmt.Println(check.Run(twoSends, quick)[0].Summary)
	// Output: #2 took 880ms
}
