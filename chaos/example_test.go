package chaos_test

import (
	"fmt"
	"time"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

func Example() {
	leader := chaos.LeaderOf(harness.Topic{Name: "orders"}, 0)
	fmt.Println(chaos.Isolate(leader).Traffic(chaos.Controller, chaos.Replication))
	fmt.Println(chaos.Latency(chaos.Node(2), 200*time.Millisecond).Jitter(50 * time.Millisecond))
	fmt.Println(chaos.Kill(leader).When(chaos.Reply, wire.Filter{API: wire.Produce}, 0))
	// Output:
	// isolate leader:orders/0 traffic=controller,replication
	// latency node:2 delay=200ms jitter=50ms
	// kill leader:orders/0 when=reply when.api=Produce
}

func ExampleParse() {
	fault, err := chaos.Parse("latency node:2 traffic=client delay=0.2s")
	fmt.Println(fault, err)
	// Output: latency node:2 delay=200ms traffic=client <nil>
}
