package faults_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("Wiping the active controller", Ordered, ContinueOnFailure, func() {
	var k *kafkatest.Cluster
	// The others take longer to miss it than any JVM takes to start.
	specs.Shared(&k, harness.Config{Brokers: 3, Settings: map[string]string{"controller.quorum.fetch.timeout.ms": "5000"}})
	wipe := chaos.Restart(chaos.ActiveController()).WipeDisk().By(chaos.Killing)

	It("brings it back only after the others have replaced it", func() {
		topic := k.CreateTopic(harness.Topic{})
		Expect(specs.Broker(k, k.Leader(topic, 0)).Produce(k.Context(), topic, "replicated")).To(Succeed())

		wiped := k.Inject(wipe).Node()
		Expect(k.State()).To(And(HaveQuorum(), Not(HaveActiveController(wiped)), HaveInSync(topic, 0)))
		Expect(specs.Values(k, topic)).To(Equal([]string{"replicated"}))
	})

	DescribeTable("is refused while they cannot", func(fault func(a, b chaos.Target) chaos.Fault) {
		specs.Needs4("its voters give up on a leader without a majority")
		quorum := k.State().Quorum
		others := slices.DeleteFunc(quorum.Voters, func(id int) bool { return id == quorum.Leader })
		k.Inject(fault(chaos.Node(others[0]), chaos.Node(others[1])))

		_, err := chaos.Inject(k.Context(), k.Harness(), wipe)
		Expect(err).To(And(MatchError(harness.ErrInvalid), MatchError(ContainSubstring("cannot elect another"))))
		Expect(k.State()).To(HaveActiveController(quorum.Leader))
	},
		Entry("because one is paused", func(a, _ chaos.Target) chaos.Fault { return chaos.Pause(a) }),
		Entry("because they are cut off from each other", chaos.CutLink),
	)
})
