package faults_test

import (
	"fmt"
	"net"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("Process faults", Ordered, ContinueOnFailure, func() {
	var (
		k     *kafkatest.Cluster
		topic harness.Topic
	)
	specs.Shared(&k, harness.Config{Brokers: 3})
	BeforeEach(func() { topic = k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2, 3}}}) })
	// logSince returns a function that gives what a node has logged after this call.
	logSince := func(node int) func() string {
		before := len(k.Log(node))
		return func() string { return k.Log(node)[before:] }
	}

	It("kill gives a node no chance to shut down, and it returns with its address and its data", func() {
		alone := k.CreateTopic(harness.Topic{Placement: [][]int{{1}}})
		Expect(specs.Broker(k, 1).Produce(k.Context(), alone, "kept")).To(Succeed())
		addresses, log := k.Bootstrap(), logSince(1)

		crash := k.Inject(chaos.Kill(chaos.Node(1)))
		Expect(specs.Node(k, 1).Status).To(Equal(harness.Down))
		Expect(k.Harness().Usage(1)).Error().To(MatchError(ContainSubstring("not running")))
		Expect(log()).NotTo(ContainSubstring(specs.StoppedCleanly))
		Expect(net.Dial("tcp", addresses[0])).Error().To(MatchError(syscall.ECONNREFUSED))

		crash.Heal()
		k.AwaitHealthy()
		Expect(k.Bootstrap()).To(Equal(addresses))
		Expect(specs.Broker(k, 1).Produce(k.Context(), alone, "added")).To(Succeed())
		Expect(specs.Values(k, alone)).To(Equal([]string{"kept", "added"}))
	})

	It("kill with fence=now needs a quorum to survive it", func() {
		Expect(chaos.Inject(k.Context(), k.Harness(), chaos.Kill(chaos.Majority()).FenceNow())).Error().
			To(And(MatchError(harness.ErrInvalid), MatchError(ContainSubstring("no quorum would be left"))))
		Expect(k.State().Health()).To(Succeed())
	})

	It("stop lets a node hand over its partitions first", func() {
		log := logSince(1)
		k.Inject(chaos.Stop(chaos.Node(1)))
		Expect(specs.Node(k, 1).Status).To(Equal(harness.Down))
		Expect(log()).To(ContainSubstring(specs.StoppedCleanly))
		Expect(k.State()).To(HaveLeader(topic, 0, 2))
	})

	It("pause freezes a node with its connections open, and the same process resumes", func() {
		broker, log := specs.Broker(k, 1), logSince(1)
		Expect(broker.Ping(k.Context())).To(Succeed())

		pause := k.Inject(chaos.Pause(chaos.Node(1)))
		frozen, err := k.Harness().Usage(1)
		Expect(err).NotTo(HaveOccurred())
		answer := make(chan error, 1)
		go func() { answer <- broker.Ping(k.Context()) }()
		Eventually(k.State).Should(HaveFenced(1))
		Expect(answer).NotTo(Receive())
		Expect(k.Harness().Usage(1)).To(HaveField("CPU", frozen.CPU))

		pause.Heal()
		Eventually(answer).Should(Receive(Succeed()))
		Expect(log()).NotTo(ContainSubstring(specs.Started))
	})

	It("overlapping faults keep a node down, and then paused, until each is healed", func() {
		status := func() harness.Status { return specs.Node(k, 2).Status }
		pause := k.Inject(chaos.Pause(chaos.Node(2)))
		crash := k.Inject(chaos.Kill(chaos.Node(2)))
		stop := k.Inject(chaos.Stop(chaos.Node(2)))

		crash.Heal()
		Expect(status()).To(Equal(harness.Down))
		stop.Heal()
		Expect(status()).To(Equal(harness.Paused))
		pause.Heal()
		Expect(status()).To(Equal(harness.Running))
	})

	It("lose-quorum stays in force when an earlier kill that it relied on is healed", specs.Slow, func() {
		crash := k.Inject(chaos.Kill(chaos.StandbyController()))
		outage := k.Inject(chaos.LoseQuorum())
		Expect(outage.Nodes()).To(And(HaveLen(2), ContainElement(crash.Node())))
		crash.Heal()
		Expect(specs.Node(k, crash.Node()).Status).To(Equal(harness.Down))
		Expect(k.State()).To(HaveNoQuorum())
	})

	It("restart returns when the node is back in sync, with a changed setting as plain text", func() {
		// This setting is free text to a broker that does not use Kerberos.
		const key, text = "sasl.kerberos.service.name", " gr\u00fc\u00df \\ #1\nnode.id=9 \U0001F600"
		log := logSince(2)
		k.Inject(chaos.Restart(chaos.Node(2)).Set("message.max.bytes", "2000000").Set(key, text))

		Expect(log()).To(And(ContainSubstring(specs.StoppedCleanly), ContainSubstring(specs.Started)))
		Expect(k.State()).To(HaveInSync(topic, 0))
		setting := func(node int, key string) string {
			return specs.Broker(k, node).Setting(k.Context(), kmsg.ConfigResourceTypeBroker, fmt.Sprint(node), key)
		}
		Expect(setting(2, "message.max.bytes")).To(Equal("2000000"))
		Expect(setting(2, key)).To(Equal(strings.TrimSpace(text)))
		Expect(setting(1, "message.max.bytes")).NotTo(Equal("2000000"))
	})

	It("restart with a wiped disk loses what only that node had, and copies the rest back", func() {
		alone := k.CreateTopic(harness.Topic{Placement: [][]int{{3}}})
		Expect(specs.Broker(k, 3).Produce(k.Context(), alone, "lost")).To(Succeed())
		Expect(specs.Broker(k, 1).Produce(k.Context(), topic, "replicated")).To(Succeed())

		k.Inject(chaos.Restart(chaos.Node(3)).WipeDisk().By(chaos.Killing))
		k.Inject(chaos.MoveLeader(topic, 0).To(chaos.Node(3)))
		Expect(specs.Values(k, topic)).To(Equal([]string{"replicated"}))
		Expect(specs.Values(k, alone)).To(BeEmpty())
	})
})

var _ = It("kill with fence=now moves the leaders of a broker whose session has not ended", specs.Slow, func() {
	k := specs.Start(harness.Config{Brokers: 2, Controllers: 1, Settings: map[string]string{"broker.session.timeout.ms": "3600000"}})
	topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2}}})
	load := specs.Load(k, topic)

	k.Inject(chaos.Kill(chaos.LeaderOf(topic, 0)).FenceNow())
	Eventually(k.State).Should(And(HaveFenced(1), HaveLeader(topic, 0, 2)))
	load.AwaitMoreAcks(20)
	Expect(load.Finish()).To(Uphold(check.NoLoss, check.NoDuplicates))
})
