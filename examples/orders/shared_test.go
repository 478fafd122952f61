package orders_test

import (
	"errors"
	"os"
	"testing"

	"example.com/orders"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/fixtures/conformance"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

var cluster = kafkatest.Share(fixtures.ThreeNodes())

func TestMain(m *testing.M) { os.Exit(cluster.Run(m)) }

func TestPublisherConforms(t *testing.T) {
	conformance.Run(t, conformance.Kit{Lease: cluster.Lease, Client: func(s *conformance.Setup) (workload.Part, error) {
		pub := orders.NewPublisher(s.Bootstrap, s.Topic)
		s.Cleanup(pub.Close)
		return workload.Producer{Publish: pub.Publish}, nil
	}})
}

// This test injects no fault, so it can use the cluster at the same time as other such tests.
func TestOneCustomersOrdersStayTogether(t *testing.T) {
	t.Parallel()
	k := cluster.Join(t)
	topic := k.CreateTopic(fixtures.DurableTopic(6))
	pub := orders.NewPublisher(k.Bootstrap(), topic.Name)
	t.Cleanup(pub.Close)

	for _, order := range []string{"tea", "cups", "spoons"} {
		if err := pub.Publish(k.Context(), []byte("customer-7"), []byte(order)); err != nil {
			t.Fatal(err)
		}
	}
	if records := k.Read(topic); len(records) != 3 || records[0].Partition != records[2].Partition {
		t.Errorf("the orders are %v", records)
	}
}

func TestRefusedOrderIsReported(t *testing.T) {
	t.Parallel()
	k := cluster.Lease(t)
	topic := k.CreateTopic(fixtures.DurableTopic(1))
	pub := orders.NewPublisher(k.Bootstrap(), topic.Name)
	t.Cleanup(pub.Close)

	k.Inject(chaos.Error(wire.Produce, wire.Code(kerr.InvalidRecord.Code)))
	if err := pub.Publish(k.Context(), nil, []byte("tea")); !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("Publish returned %v", err)
	}
}
