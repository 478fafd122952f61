package billing_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"example.com/billing"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/fixtures/conformance"
	"github.com/kraftchaos/kraftchaos/fixtures/ginkgokit"
	"github.com/kraftchaos/kraftchaos/harness/check"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

func TestBilling(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "billing")
}

// One cluster serves every spec, also under ginkgo -p.
var cluster = ginkgokit.Share(fixtures.ThreeNodes())

// orders makes the records that a load sends look like the real ones.
var orders = workload.JSONPath("id")

// asWorkload runs the service as a consumer workload. It reports an order as processed when charge succeeds.
func asWorkload(service billing.Consumer, charge func() error) workload.Consumer {
	return workload.Consumer{Group: service.Group, Consume: func(ctx context.Context, seen workload.Sink) error {
		service.Charge = func(order billing.Order) error {
			if err := charge(); err != nil {
				return err
			}
			seen.Processed(orders.Build(order.ID))
			return nil
		}
		return service.Run(ctx)
	}}
}

var _ = ginkgokit.Conformance("The billing consumer", conformance.Kit{
	Lease: cluster.Lease, Format: &orders,
	Client: func(s *conformance.Setup) (workload.Part, error) {
		return asWorkload(billing.Consumer{Bootstrap: s.Bootstrap, Topic: s.Topic, Group: s.Group}, func() error { return nil }), nil
	},
}, Label("battery"))

var _ = Describe("Billing", func() {
	It("skips a record that is not an order", func(ctx SpecContext) {
		k := cluster.Join(GinkgoTB())
		topic := k.CreateTopic(fixtures.DurableTopic(1))
		fixtures.Seed(GinkgoTB(), k, topic, workload.Record{Value: []byte("<order/>")}, workload.Record{Value: []byte(`{"id":"a","cents":250}`)})

		var charged []billing.Order
		running, stop := context.WithTimeout(ctx, time.Minute)
		defer stop()
		Expect(billing.Consumer{Bootstrap: k.Bootstrap(), Topic: topic.Name, Group: k.Name("billing"), Charge: func(order billing.Order) error {
			charged = append(charged, order)
			stop()
			return nil
		}}.Run(running)).To(Succeed())
		Expect(charged).To(ConsistOf(billing.Order{ID: "a", Cents: 250}))
	})

	It("misses no order when it crashes while its commits fail", func() {
		k := cluster.Lease(GinkgoTB())
		topic := k.CreateTopic(fixtures.DurableTopic(3))
		var declining atomic.Bool
		service := billing.Consumer{Bootstrap: k.Bootstrap(), Topic: topic.Name, Group: k.Name("billing")}
		load := k.Load(topic, orders, workload.Producer{}, asWorkload(service, func() error {
			if declining.Swap(false) {
				return errors.New("the bank is down")
			}
			return nil
		}))
		load.AwaitMoreProcessed(20)

		refusal := k.Inject(chaos.Error(wire.OffsetCommit, wire.Code(kerr.InvalidCommitOffsetSize.Code)))
		refusal.AwaitHits(1)
		declining.Store(true)
		Eventually(declining.Load).Should(BeFalse())
		refusal.Heal()

		load.AwaitMoreProcessed(20)
		Expect(load.Finish()).To(Uphold(check.AllConsumed))
	})
})
