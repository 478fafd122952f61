package wire_test

import (
	"fmt"

	"github.com/kraftchaos/kraftchaos/harness/wire"
)

func ExampleTrace_Select() {
	trace := wire.Trace{Exchanges: []wire.Exchange{
		{Client: "shop-1", Broker: 1, API: wire.Produce, Partitions: []wire.Partition{{Topic: "orders", Error: wire.NotLeaderOrFollower, Leader: 2}}},
		{Client: "shop-1", Broker: 2, API: wire.Produce, Partitions: []wire.Partition{{Topic: "orders"}}},
	}}
	for _, refused := range trace.Select(wire.Filter{Client: "shop-*", Error: wire.NotLeaderOrFollower}) {
		fmt.Printf("node %d pointed to node %d\n", refused.Broker, refused.Partitions[0].Leader)
	}
	// Output: node 1 pointed to node 2
}
