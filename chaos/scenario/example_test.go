package scenario_test

import (
	"fmt"

	"github.com/kraftchaos/kraftchaos/chaos/scenario"
)

func ExampleValidate() {
	fmt.Println(scenario.Validate("testdata/retries.yaml"))
	// Output: <nil>
}
