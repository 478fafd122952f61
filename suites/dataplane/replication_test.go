package dataplane_test

import (
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("Replication", Ordered, ContinueOnFailure, func() {
	var k *kafkatest.Cluster
	specs.Shared(&k, harness.Config{Brokers: 3, Controllers: 1, Racks: []string{"a", "b", "c"}, Settings: map[string]string{
		"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
	}})

	It("writes go only to the leader, and with a replica selector reads may go to a follower", func() {
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2, 3}}})
		Expect(specs.Broker(k, 2).Produce(k.Context(), topic, "misdirected")).To(MatchError(kerr.NotLeaderForPartition))
		Expect(specs.Broker(k, 1).Produce(k.Context(), topic, "first")).To(Succeed())

		var servedBy fetchHook
		consumer := specs.Client(k, kgo.ConsumeTopics(topic.Name), kgo.Rack("c"), kgo.WithHooks(&servedBy))
		Expect(consumer.PollFetches(specs.Within(k, specs.Patience)).NumRecords()).To(Equal(1))
		Expect(servedBy.Load()).To(BeEquivalentTo(3))
	})

	It("the ISR shrinks and grows, and min.insync.replicas refuses acks=all below it", func() {
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2, 3}}, MinISR: 2})
		leader := specs.Broker(k, 1)

		lagging := k.Inject(chaos.Isolate(chaos.Node(3)).Traffic(chaos.Replication))
		// A follower lags only once there is something to fetch, and the answer comes when it has been dropped.
		Expect(leader.Produce(k.Context(), topic, "two in sync")).To(Succeed())
		Eventually(k.State).Should(And(HaveInSync(topic, 0, 1, 2), HaveFenced()))

		crash := k.Inject(chaos.Kill(chaos.Node(2)))
		Eventually(func() harness.Partition {
			own, _ := specs.Node(k, 1).Partition(topic.Name, 0)
			return own
		}).Should(HaveField("ISR", []int{1}))
		Expect(specs.Broker(k, 1, specs.LeaderAck()...).Produce(k.Context(), topic, "acks=1")).To(Succeed())
		Expect(leader.Produce(k.Context(), topic, "one in sync")).To(MatchError(kerr.NotEnoughReplicas))

		lagging.Heal()
		Eventually(k.State).Should(HaveInSync(topic, 0, 1, 3))
		Expect(leader.Produce(k.Context(), topic, "two again")).To(Succeed())
		crash.Heal()
		Eventually(k.State).Should(HaveInSync(topic, 0))
		Expect(specs.Values(k, topic)).To(Equal([]string{"two in sync", "acks=1", "two again"}))
	})

	It("an unclean election loses acknowledged records, and NoLoss says so", specs.Slow, func() {
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2}}, MinISR: 1})
		load := specs.Load(k, topic)
		k.Inject(chaos.CutLink(chaos.Node(1), chaos.Node(2)))
		Eventually(k.State).Should(HaveInSync(topic, 0, 1))
		load.AwaitMoreAcks(20)

		k.Inject(chaos.Kill(chaos.Node(1)))
		Eventually(k.State).ShouldNot(HaveLeader(topic, 0))
		k.Inject(chaos.ElectUnclean(topic, 0))
		Expect(k.State()).To(HaveLeader(topic, 0, 2))
		Expect(load.Finish()).NotTo(Uphold(check.NoLoss))
	})
})

// fetchHook keeps the id of the broker that served the last batch.
type fetchHook struct{ atomic.Int32 }

func (h *fetchHook) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, _ int32, _ kgo.FetchBatchMetrics) {
	h.Store(broker.NodeID)
}
