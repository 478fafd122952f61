package metadata_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("A produce to a cluster that cannot be reached", Ordered, func() {
	const deadline = 2 * time.Second
	var k *kafkatest.Cluster
	BeforeAll(func() { k = specs.Start(harness.Config{Brokers: 1}) })

	DescribeTable("fails at its delivery timeout with ErrRecordTimeout, and works again after the heal",
		func(fault func(chaos.Target) chaos.Fault) {
			topic := k.CreateTopic(harness.Topic{})
			client := specs.Client(k, kgo.RecordDeliveryTimeout(deadline))
			publish := fixtures.Publisher(client, topic)

			outage := k.Inject(fault(chaos.Brokers()))
			began := time.Now()
			// The context's timeout is much longer, so it cannot be what ends the produce.
			Expect(publish(specs.Within(k, 10*deadline), nil, []byte("too early"))).To(MatchError(kgo.ErrRecordTimeout))
			Expect(time.Since(began)).To(BeNumerically(">=", deadline-time.Millisecond), "franz-go rounds a record's age to milliseconds")

			outage.Heal()
			k.AwaitHealthy()
			Expect(publish(specs.Within(k, specs.Patience), nil, []byte("in time"))).To(Succeed())
			Expect(specs.Values(k, topic)).To(Equal([]string{"in time"}))
		},
		Entry("across a partition", chaos.Isolate),
		Entry("with connections refused", chaos.Refuse),
		Entry("with the broker frozen", chaos.Pause),
		Entry("with the broker dead", specs.Slow, chaos.Kill),
	)

	It("waits until its context ends when it has no delivery timeout", func() {
		topic := k.CreateTopic(harness.Topic{})
		publish := fixtures.Publisher(fixtures.Client(GinkgoTB(), k), topic)

		outage := k.Inject(chaos.Isolate(chaos.Brokers()))
		Expect(publish(specs.Within(k, specs.Stall), nil, []byte("too early"))).To(MatchError(context.DeadlineExceeded))

		outage.Heal()
		Expect(publish(specs.Within(k, specs.Patience), nil, []byte("in time"))).To(Succeed())
		Expect(specs.Values(k, topic)).To(Equal([]string{"in time"}))
	})
})
