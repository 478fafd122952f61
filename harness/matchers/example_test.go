package matchers_test

import (
	"fmt"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/matchers"
)

// In a spec, Gomega calls Match: Eventually(k.State).Should(HaveLeader(topic, 0, 2, 3)).
func ExampleHaveLeader() {
	state := harness.State{Source: 1, Nodes: []harness.Node{{ID: 1}, {ID: 2}, {ID: 3}}, Partitions: []harness.Partition{{Topic: "orders", Leader: 2}}}
	fmt.Println(matchers.HaveLeader(harness.Topic{Name: "orders"}, 0, 2, 3).Match(state))
	// Output: true <nil>
}
