package history_test

import (
	"fmt"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

func ExampleHistory_Count() {
	h := history.History{Topics: []history.Topic{{Name: "orders", Sends: []history.Send{
		{ID: 1, Outcome: history.Acknowledged},
		{ID: 2, Outcome: history.Unknown, Error: "timed out"},
	}}}}
	fmt.Println(h.Count(history.Acknowledged), "acknowledged,", h.Count(history.Unknown), "may or may not be in the log")
	// Output: 1 acknowledged, 1 may or may not be in the log
}
