package metadata_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("franz-go without metadata", Ordered, ContinueOnFailure, func() {
	const deadline = time.Second
	var k *kafkatest.Cluster
	specs.Shared(&k, harness.Config{Brokers: 2, Controllers: 1, Settings: map[string]string{"auto.create.topics.enable": "false"}})

	// producer uses the topic's name as its client id.
	producer := func(topic harness.Topic, options ...kgo.Opt) *kgo.Client {
		return specs.Client(k, append([]kgo.Opt{kgo.ClientID(topic.Name), kgo.DefaultProduceTopic(topic.Name), kgo.RecordDeliveryTimeout(deadline)}, options...)...)
	}
	send := func(client *kgo.Client) error {
		return client.ProduceSync(specs.Within(k, specs.Patience), kgo.StringRecord("record")).FirstErr()
	}
	// failsAtDeadline allows for a slow machine above the deadline, and for franz-go's rounding to milliseconds below it.
	failsAtDeadline := func(client *kgo.Client) error {
		GinkgoHelper()
		began := time.Now()
		err := send(client)
		Expect(time.Since(began)).To(And(BeNumerically(">=", deadline-time.Millisecond), BeNumerically("<", specs.Patience/2)))
		return err
	}
	// recovers lets the client finish the attempts that the fault interrupted.
	recovers := func(client *kgo.Client) {
		GinkgoHelper()
		k.HealAll()
		Eventually(send).WithArguments(client).Should(Succeed())
	}

	DescribeTable("fails a first send at RecordDeliveryTimeout, before any Produce request, on", func(fault chaos.Fault) {
		topic := k.CreateTopic(harness.Topic{})
		client := producer(topic)
		k.Inject(fault)
		Expect(failsAtDeadline(client)).To(MatchError(kgo.ErrRecordTimeout))
		Expect(k.History()).To(HaveRequests(wire.Filter{Client: topic.Name, API: wire.Produce}, 0, 0))
		recovers(client)
	},
		Entry("a blackholed cluster", chaos.Blackhole(chaos.Brokers()).Traffic(chaos.Client)),
		Entry("a slow broker", chaos.Delay(wire.Metadata, time.Hour)),
	)

	It("fails at RecordDeliveryTimeout on a wrong bootstrap address, with the dial error", func() {
		topic := k.CreateTopic(harness.Topic{})
		k.Inject(chaos.Refuse(chaos.Node(1)).Traffic(chaos.Client))
		client := producer(topic, kgo.SeedBrokers(k.Bootstrap()[0]), kgo.RequestRetries(0), kgo.UnknownTopicRetries(-1))
		Expect(failsAtDeadline(client)).To(And(MatchError(kgo.ErrRecordTimeout), MatchError(ContainSubstring("connection refused"))))
		Expect(client.UpdateSeedBrokers(k.Bootstrap()[1])).To(Succeed())
		recovers(client)
	})

	It("fails at RecordDeliveryTimeout on a wrong advertised address, although Metadata is answered", func() {
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1}}})
		k.Inject(chaos.Refuse(chaos.Node(1)).Traffic(chaos.Client))
		client := producer(topic, kgo.SeedBrokers(k.Bootstrap()[1]), kgo.DisableIdempotentWrite())
		Expect(failsAtDeadline(client)).To(MatchError(kgo.ErrRecordTimeout))
		Expect(k.History().Wire.Select(wire.Filter{Client: topic.Name, API: wire.Metadata})).To(ContainElement(HaveField("Partitions", ConsistOf(HaveField("Leader", 1)))))
		recovers(client)
	})

	It("fails after UnknownTopicRetries on a missing topic, with UNKNOWN_TOPIC_OR_PARTITION", func() {
		topic := harness.Topic{Name: "missing"}
		client := producer(topic, kgo.RecordDeliveryTimeout(specs.Patience), kgo.UnknownTopicRetries(2))
		Expect(send(client)).To(MatchError(kerr.UnknownTopicOrPartition))
		Expect(k.History()).To(HaveRequests(wire.Filter{Client: topic.Name, API: wire.Metadata, Error: wire.UnknownTopicOrPartition}, 3, 4))
		k.CreateTopic(topic)
		recovers(client)
	})

	It("fails at RecordDeliveryTimeout on a leaderless partition, but with LEADER_NOT_AVAILABLE", func() {
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1}}})
		k.Inject(chaos.Isolate(chaos.Node(1)).Traffic(chaos.Controller))
		Eventually(func() int { return k.State().Topic(topic.Name)[0].Leader }).Should(Equal(harness.NoLeader))
		// Node 1 does not know that it is fenced, and would still name itself.
		client := producer(topic, kgo.SeedBrokers(k.Bootstrap()[1]), kgo.DisableIdempotentWrite())
		Expect(failsAtDeadline(client)).To(MatchError(kerr.LeaderNotAvailable))
		Expect(k.History()).To(SeeError(wire.Filter{Client: topic.Name, API: wire.Metadata, Error: wire.LeaderNotAvailable}))
		recovers(client)
	})

	It("fails during a lost quorum only for a topic that would have to be created", func() {
		topic, uncreated := k.CreateTopic(harness.Topic{}), harness.Topic{Name: "uncreated"}
		k.Inject(chaos.Pause(chaos.ActiveController()))
		Expect(send(producer(topic, kgo.RecordDeliveryTimeout(specs.Patience)))).To(Succeed())
		Expect(fixtures.Admin(GinkgoTB(), k).CreateTopic(specs.Within(k, deadline), 1, 1, nil, uncreated.Name)).Error().To(MatchError(context.DeadlineExceeded))
		client := producer(uncreated, kgo.UnknownTopicRetries(-1))
		Expect(failsAtDeadline(client)).To(And(MatchError(kgo.ErrRecordTimeout), MatchError(ContainSubstring("UNKNOWN_TOPIC_OR_PARTITION"))))
		recovers(client) // The request that was abandoned still creates the topic.
	})

	It("fails in the same way with a lower MetadataMaxAge", func() {
		topic := k.CreateTopic(harness.Topic{})
		client := producer(topic, kgo.MetadataMaxAge(50*time.Millisecond))
		k.Inject(chaos.WithholdMetadata().Client(topic.Name))
		Expect(failsAtDeadline(client)).To(MatchError(kgo.ErrRecordTimeout))
		recovers(client)
	})

	It("still sends to a cached topic, even when a refresh is overdue", func() {
		topic := k.CreateTopic(harness.Topic{})
		client := producer(topic, kgo.MetadataMaxAge(50*time.Millisecond), kgo.RecordDeliveryTimeout(specs.Patience))
		Expect(send(client)).To(Succeed())
		k.Inject(chaos.WithholdMetadata().Client(topic.Name)).AwaitHits(1)
		Expect(send(client)).To(Succeed())
	})

	It("returns no poll error: a consumer gets nothing until its context ends", func() {
		topic := k.CreateTopic(harness.Topic{})
		Expect(send(producer(topic, kgo.RecordDeliveryTimeout(specs.Patience)))).To(Succeed())
		withheld := k.Inject(chaos.WithholdMetadata().Client("reader"))
		consumer := specs.Client(k, kgo.ClientID("reader"), kgo.ConsumeTopics(topic.Name))
		withheld.AwaitHits(1)
		Expect(consumer.PollFetches(specs.Within(k, deadline)).Err()).To(MatchError(context.DeadlineExceeded))
		withheld.Heal()
		Expect(consumer.PollFetches(specs.Within(k, specs.Patience)).Records()).To(HaveLen(1))
	})

	Context("with the topic cached and a batch unanswered", func() {
		unanswered := func(options ...kgo.Opt) <-chan error {
			topic := k.CreateTopic(harness.Topic{})
			client := producer(topic, append(options, kgo.ProduceRequestTimeout(200*time.Millisecond))...)
			Eventually(send).WithArguments(client).Should(Succeed())
			held := k.Inject(chaos.Hold(wire.Produce).At(chaos.Reply).Client(topic.Name))
			outcome := make(chan error, 1)
			client.Produce(k.Context(), kgo.StringRecord("in doubt"), func(_ *kgo.Record, err error) { outcome <- err })
			held.AwaitHits(1)
			return outcome
		}

		It("lets an idempotent produce wait past its deadline", func() {
			outcome := unanswered()
			Consistently(outcome).ShouldNot(Receive())
			k.HealAll()
			Eventually(outcome).Should(Receive(Succeed()))
		})

		DescribeTable("fails at the deadline", func(option kgo.Opt) { Eventually(unanswered(option)).Should(Receive(MatchError(kgo.ErrRecordTimeout))) },
			Entry("without idempotence", kgo.DisableIdempotentWrite()),
			Entry("with AllowIdempotentProduceCancellation", kgo.AllowIdempotentProduceCancellation()),
		)
	})
})
