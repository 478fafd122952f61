package failover_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("A partition's leader fails under load", Ordered, ContinueOnFailure, func() {
	var (
		k     *kafkatest.Cluster
		topic harness.Topic
	)
	specs.Shared(&k, harness.Config{Brokers: 3})
	BeforeEach(func() { topic = k.CreateTopic(harness.Topic{Partitions: 1, Replicas: 3, MinISR: 2}) })

	DescribeTable("the client reaches the new leader, and nothing acknowledged is lost",
		func(ctx SpecContext, fault func(chaos.Target) chaos.Fault) {
			load := specs.BusyLoad(k, topic)
			old := k.Leader(topic, 0)

			active := k.Inject(fault(chaos.LeaderOf(topic, 0)))
			Expect(active.Node()).To(Equal(old))
			Eventually(ctx, k.PollLeader(topic, 0)).ShouldNot(Equal(old))
			load.AwaitMoreAcks(100)

			active.Heal()
			k.AwaitHealthy()
			load.AwaitMoreAcks(20)
			Expect(load.Finish()).To(Uphold(check.NoLoss, check.NoDuplicates))
		},
		Entry("killed", chaos.Kill),
		Entry("stopped", chaos.Stop),
		Entry("paused", chaos.Pause),
		Entry("isolated", chaos.Isolate),
	)

	Context("as a zombie, cut off from the cluster but not from its clients", func() {
		runWithZombie := func(load *kafkatest.Load, whileReplaced func()) history.History {
			zombie := k.Inject(chaos.Isolate(chaos.LeaderOf(topic, 0)).Traffic(chaos.Controller, chaos.Replication))
			Eventually(k.PollLeader(topic, 0)).ShouldNot(Equal(zombie.Node()))
			whileReplaced()
			zombie.Heal()
			k.AwaitHealthy()
			load.AwaitMoreAcks(20)
			return load.Finish()
		}

		It("loses acks=1 writes, and NoLoss says so", func() {
			load := specs.BusyLoad(k, topic, specs.LeaderAck()...)
			h := runWithZombie(load, func() { load.AwaitMoreAcks(20) })

			verdict := check.Run(h, check.NoLoss)[0]
			Expect(verdict.Status).To(Equal(check.Broken))
			Expect(verdict.Summary).To(MatchRegexp(`^\d+ of \d+ acknowledged records are missing from ` + topic.Name))
			Expect(h).NotTo(Uphold(check.NoLoss))
		})

		It("loses no acks=all writes", func() {
			h := runWithZombie(specs.BusyLoad(k, topic), func() {})
			Expect(h).To(Uphold(check.NoLoss, check.NoDuplicates))
		})
	})
})
