package kraft_test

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

var _ = Describe("A dynamic quorum", func() {
	voters := func(k *kafkatest.Cluster) []int { return k.State().Quorum.Voters }

	It("grows from a standalone voter, through an even size, and can lose its first voter", specs.Slow, func() {
		k := specs.Start(harness.Config{Brokers: 1, Controllers: 1, DynamicQuorum: true})
		Expect(k.Features()["kraft.version"].Level).To(Equal(1))
		Expect(voters(k)).To(Equal([]int{2}))
		topic := k.CreateTopic(harness.Topic{})

		By("restarting the sole voter, which needs no other vote to lead again")
		epoch := k.State().Quorum.Epoch
		k.Inject(chaos.Restart(chaos.ActiveController()).By(chaos.Killing))
		Expect(k.State().Quorum).To(And(HaveField("Leader", 2), HaveField("Epoch", BeNumerically(">", epoch))))

		By("adding a second voter, which is allowed but tolerates no more failures than one voter")
		Expect(k.Inject(chaos.AddVoter()).Node()).To(Equal(3))
		Expect(voters(k)).To(Equal([]int{2, 3}))
		pause := k.Inject(chaos.Pause(chaos.StandbyController()))
		Eventually(k.State).Should(HaveNoQuorum())
		pause.Heal()
		k.AwaitHealthy()

		By("adding a third, and removing the first")
		k.Inject(chaos.AddVoter())
		Expect(voters(k)).To(Equal([]int{2, 3, 4}))
		// A broker finds a new leader only through the controllers that it was started with.
		k.Inject(chaos.Restart(chaos.Node(1)))
		k.Inject(chaos.RemoveVoter(chaos.Node(2)))
		Expect(voters(k)).To(Equal([]int{3, 4}))
		k.Inject(chaos.Kill(chaos.Node(2)))
		k.CreateTopic(harness.Topic{})
		Expect(k.State()).To(And(HaveActiveController(3, 4), HaveLeader(topic, 0, 1)))
	})

	It("fails over like a static one, and takes back a voter whose disk was wiped", specs.Slow, func() {
		k := specs.Start(harness.Config{Brokers: 3, DynamicQuorum: true})
		Expect(voters(k)).To(Equal([]int{1, 2, 3}))
		topic := k.CreateTopic(harness.Topic{})
		load := specs.Load(k, topic)

		wiped := k.Inject(chaos.Restart(chaos.StandbyController()).WipeDisk()).Node()
		Expect(voters(k)).To(Equal([]int{1, 2, 3}))
		// With this node dead, a majority needs the wiped node's vote.
		crash := k.Inject(chaos.Kill(chaos.Node(wiped%3 + 1)))
		Eventually(k.State).Should(And(HaveQuorum(), HaveFenced(crash.Node())))
		load.AwaitMoreAcks(20)
		Expect(load.Finish()).To(Uphold(check.NoLoss, check.NoDuplicates))
	})
})
