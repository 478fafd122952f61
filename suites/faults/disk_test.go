package faults_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("Disk faults", specs.Slow, Ordered, ContinueOnFailure, func() {
	var (
		k     *kafkatest.Cluster
		topic harness.Topic
	)
	specs.Shared(&k, harness.Config{Brokers: 3, LogDirs: 2})
	BeforeEach(func() { topic = k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2, 3}}}) })

	It("fail-log-dir moves the directory's partitions away while the broker runs on", func() {
		load := specs.Load(k, topic)
		failure := k.Inject(chaos.FailLogDir(chaos.LeaderOf(topic, 0)))
		Eventually(k.State).Should(And(HaveLeader(topic, 0, 2, 3), HaveInSync(topic, 0, 2, 3)))
		Expect(k.State()).To(HaveFenced())
		Expect(k.State().Topic(topic.Name)).To(ConsistOf(HaveField("Offline", []int{1})))
		load.AwaitMoreAcks(20)

		failure.Heal()
		k.AwaitHealthy()
		k.Inject(chaos.ElectPreferred(topic, 0))
		Expect(load.Finish()).To(Uphold(check.NoLoss, check.NoDuplicates))
	})

	It("fail-log-dir on a broker's last directory ends it, which counts as planned", func() {
		first := k.Inject(chaos.FailLogDir(chaos.Node(2)).Dir(1))
		Expect(specs.Node(k, 2).Status).To(Equal(harness.Running))
		k.Inject(chaos.FailLogDir(chaos.Node(2)).Dir(2))
		Expect(specs.Node(k, 2).Status).To(Equal(harness.Down))
		Expect(k.Log(2)).To(ContainSubstring("Shutdown broker because all log dirs"))

		first.Heal()
		Expect(specs.Node(k, 2).Status).To(Equal(harness.Down))
	})

	It("tear-log loses the last record of a single replica, and none that is replicated", func() {
		alone := k.CreateTopic(harness.Topic{Placement: [][]int{{1}}})
		broker := specs.Broker(k, 1)
		for _, value := range []string{"whole", "torn"} {
			Expect(broker.Produce(k.Context(), alone, value)).To(Succeed())
			Expect(broker.Produce(k.Context(), topic, value)).To(Succeed())
		}
		k.Inject(chaos.TearLog(chaos.LeaderOf(alone, 0)))
		k.Inject(chaos.TearLog(chaos.Node(1)).Partition(topic, 0).Bytes(1))

		k.HealAll()
		k.AwaitHealthy()
		k.Inject(chaos.ElectPreferred(topic, 0))
		Expect(specs.Values(k, alone)).To(Equal([]string{"whole"}))
		Expect(specs.Values(k, topic)).To(Equal([]string{"whole", "torn"}))
	})
})
