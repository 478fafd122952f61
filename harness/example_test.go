package harness_test

import (
	"context"
	"fmt"

	"github.com/kraftchaos/kraftchaos/harness"
)

func ExampleStart() {
	ctx := context.Background()
	cluster, err := harness.Start(ctx, harness.Config{Brokers: 1})
	if err != nil {
		panic(err)
	}
	defer cluster.Stop() //nolint:errcheck // What it cannot remove, the next start sweeps.

	topic, err := cluster.CreateTopic(ctx, harness.Topic{Name: "orders"})
	if err != nil {
		panic(err)
	}
	state, err := cluster.State(ctx)
	if err != nil {
		panic(err)
	}
	fmt.Println(state.Topic(topic.Name)[0])
	// Output: orders/0 led by node 1, in sync: 1
}

func ExampleTopic_Validate() {
	fmt.Println(harness.Topic{Name: "orders", Replicas: 5}.Validate(3))
	// Output:
	// bad input: topic "orders"
	//     Replicas     5 replicas cannot be placed on 3 brokers; use 1 to 3, or add brokers
}
