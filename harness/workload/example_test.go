package workload_test

import (
	"fmt"

	"github.com/kraftchaos/kraftchaos/harness/workload"
)

func ExampleJSONPath() {
	format := workload.JSONPath("order.id")
	fmt.Println(string(format.Build("a1").Value))
	fmt.Println(format.Identify(workload.Record{Value: []byte(`{"order": {"id": 42, "total": 9.5}}`)}))
	// Output:
	// {"order":{"id":"a1"}}
	// 42 true
}
