package quorum_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

// The specs are numbered as the rows of docs/quorum-loss.md.
var _ = Describe("After the quorum is lost", specs.Slow, Ordered, ContinueOnFailure, func() {
	// Q8 takes a minute, so it runs on a cluster of its own while the other specs run.
	var (
		idle    *kafkatest.Cluster
		outage  *kafkatest.Active
		refusal = make(chan error, 1)
		waited  time.Duration
	)
	BeforeAll(func() {
		// A broker whose fetch timer never expires avoids the busy loop of Q14.
		idle = specs.Start(harness.Config{Brokers: 1, Controllers: 1, NodeSettings: map[int]map[string]string{
			1: {"controller.quorum.fetch.timeout.ms": "3600000"},
		}})
		outage = idle.Inject(chaos.LoseQuorum())
		broker, began := specs.Broker(idle, 1), time.Now()
		go func() {
			err := broker.CreateTopic(idle.Context(), "expired")
			waited = time.Since(began)
			refusal <- err
		}()
	})

	Context("among three combined nodes", lossAmongCombinedNodes)
	Context("with a sole controller", lossOfASoleController)

	It("Q8: a forwarded call times out after 60 s whatever it asked for, and one that was abandoned succeeds after the heal", func() {
		Eventually(refusal).WithTimeout(2 * specs.Patience).Should(Receive(MatchError(kerr.RequestTimedOut)))
		Expect(waited).To(BeNumerically(">=", 59*time.Second))
		Expect(specs.Broker(idle, 1).CreateTopic(specs.Within(idle, specs.Stall), "abandoned")).To(MatchError(context.DeadlineExceeded))

		outage.Heal()
		Eventually(idle.State).Should(HaveLeader(harness.Topic{Name: "abandoned"}, 0))
		Expect(idle.State().Topic("expired")).To(BeEmpty())
	})
})

func lossAmongCombinedNodes() {
	var k *kafkatest.Cluster
	specs.Shared(&k, harness.Config{Brokers: 3})
	// Cutting leaves the brokers of combined nodes running.
	loseQuorum := func() *kafkatest.Active { return k.Inject(chaos.LoseQuorum().By(chaos.Cutting)) }
	impatient := kgo.ProduceRequestTimeout(time.Second)

	It("Q1: no broker fences itself", func() {
		outage := loseQuorum()
		Consistently(k.State).WithTimeout(2 * specs.Stall).Should(And(HaveNoQuorum(), HaveFenced()))

		outage.Heal()
		Eventually(k.State).Should(BeHealthy())
	})

	It("Q2: acks=all works while the whole ISR is alive", func() {
		topic := k.CreateTopic(harness.Topic{MinISR: 3})
		outage := loseQuorum()
		load := specs.Load(k, topic)
		load.AwaitMoreAcks(100)
		Expect(k.State()).To(HaveNoQuorum())

		outage.Heal()
		Eventually(k.State).Should(HaveQuorum())
		load.AwaitMoreAcks(20)
		Expect(load.Finish()).To(Uphold(check.NoLoss, check.NoDuplicates))
	})

	Context("and a follower dies", func() {
		var (
			topic  harness.Topic
			outage *kafkatest.Active
		)
		BeforeEach(func() {
			topic = k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2, 3}}, MinISR: 1})
			Expect(specs.Broker(k, 1).Produce(k.Context(), topic, "old")).To(Succeed())
			outage = loseQuorum()
			k.Inject(chaos.Kill(chaos.Node(3)))
		})

		It("Q3: acks=all times out even with min.insync.replicas=1, and the record appears after the heal", func() {
			leader := specs.Broker(k, 1, impatient)
			// By the last of these the follower has lagged for long enough to leave the ISR, if there were a controller to remove it.
			for range 5 {
				Expect(leader.Produce(k.Context(), topic, "timed out")).To(MatchError(kerr.RequestTimedOut))
			}
			Expect(k.State()).To(HaveInSync(topic, 0, 1, 2, 3))

			outage.Heal()
			Eventually(k.State).Should(HaveInSync(topic, 0, 1, 2))
			Expect(specs.Values(k, topic)).To(ContainElement("timed out"))
		})

		It("Q4: acks=1 is acknowledged but invisible, while older records stay readable", func() {
			Expect(specs.Broker(k, 1, specs.LeaderAck()...).Produce(k.Context(), topic, "new")).To(Succeed())
			consumer := specs.Client(k, kgo.ConsumeTopics(topic.Name))
			poll := func(limit time.Duration) (values []string) {
				for _, record := range consumer.PollFetches(specs.Within(k, limit)).Records() {
					values = append(values, string(record.Value))
				}
				return values
			}
			Expect(poll(specs.Patience)).To(Equal([]string{"old"}))
			Expect(poll(specs.Stall)).To(BeEmpty())

			outage.Heal()
			Expect(poll(specs.Patience)).To(Equal([]string{"new"}))
		})
	})

	It("Q5: groups and transactions work until a replica of their internal topic dies", func() {
		const group = "billing"
		topic := k.CreateTopic(harness.Topic{})
		coordinator, err := k.Harness().Coordinator(k.Context(), group)
		Expect(err).NotTo(HaveOccurred())
		outage := loseQuorum()

		producer := specs.Client(k, kgo.TransactionalID("payments"))
		Expect(producer.BeginTransaction()).To(Succeed())
		Expect(fixtures.Publisher(producer, topic)(specs.Within(k, specs.Patience), nil, []byte("paid"))).To(Succeed())
		Expect(producer.EndTransaction(specs.Within(k, specs.Patience), kgo.TryCommit)).To(Succeed())
		member := specs.Client(k, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		Expect(member.PollFetches(specs.Within(k, specs.Patience)).NumRecords()).To(Equal(1))
		Expect(member.CommitUncommittedOffsets(specs.Within(k, specs.Patience))).To(Succeed())
		Expect(member.LeaveGroupContext(specs.Within(k, specs.Patience))).To(Succeed())

		partition, _ := k.State().Partition(topic.Name, 0)
		commit := func() error {
			request := kmsg.NewPtrOffsetCommitRequest()
			request.Group, request.Topics = group, []kmsg.OffsetCommitRequestTopic{{
				Topic: topic.Name, TopicID: partition.TopicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{LeaderEpoch: -1}},
			}}
			response, err := specs.Ask[*kmsg.OffsetCommitResponse](k.Context(), specs.Broker(k, coordinator), request)
			Expect(err).NotTo(HaveOccurred())
			return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
		}
		k.Inject(chaos.Kill(chaos.Node(coordinator%3 + 1)))
		Expect(commit()).To(MatchError(kerr.CoordinatorNotAvailable))

		outage.Heal()
		Eventually(commit).Should(Succeed())
	})

	It("Q6: only a broker that already holds a block of producer ids can give one out", func() {
		k.Inject(chaos.Restart(chaos.Node(3)))
		outage := loseQuorum()
		initProducer := func(broker int) error {
			response, err := specs.Ask[*kmsg.InitProducerIDResponse](k.Context(), specs.Broker(k, broker), kmsg.NewPtrInitProducerIDRequest())
			Expect(err).NotTo(HaveOccurred())
			return kerr.ErrorForCode(response.ErrorCode)
		}
		Expect(initProducer(1)).To(Succeed())
		Consistently(initProducer).WithArguments(3).Should(MatchError(kerr.CoordinatorLoadInProgress))

		outage.Heal()
		Eventually(initProducer).WithArguments(3).Should(Succeed())
	})

	It("Q7: metadata is frozen, and lists a dead broker as leader and in sync", func() {
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{3, 1, 2}}})
		outage := loseQuorum()
		k.Inject(chaos.Kill(chaos.LeaderOf(topic, 0)))
		Consistently(k.State).Should(And(HaveLeader(topic, 0, 3), HaveInSync(topic, 0, 1, 2, 3), HaveFenced()))

		outage.Heal()
		Eventually(k.State).Should(And(HaveLeader(topic, 0, 1), HaveInSync(topic, 0, 1, 2), HaveFenced(3)))
	})

	It("Q9: DescribeQuorum hangs through a broker, while each controller says at once that it does not lead", func() {
		request := func() kmsg.Request {
			return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
				{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
			}}
		}
		outage := loseQuorum()
		_, err := specs.Ask[*kmsg.DescribeQuorumResponse](specs.Within(k, specs.Stall), specs.Broker(k, 1), request())
		Expect(err).To(MatchError(context.DeadlineExceeded))
		// The observer reads code 6 as not leading, and any other error as a problem.
		Expect(k.State().Nodes).To(HaveEach(And(HaveField("Leading", false), HaveField("Problem", ""))))

		outage.Heal()
		k.AwaitHealthy()
		response, err := specs.Ask[*kmsg.DescribeQuorumResponse](specs.Within(k, specs.Patience), specs.Broker(k, 1), request())
		Expect(err).NotTo(HaveOccurred())
		Expect(k.State()).To(HaveActiveController(int(response.Topics[0].Partitions[0].LeaderID)))
	})

	It("Q12: a broker that alone is cut off is fenced without knowing it, and acknowledges acks=1 writes that are lost", func() {
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2, 3}}})
		zombie := k.Inject(chaos.Isolate(chaos.Node(1)).Traffic(chaos.Controller))
		Eventually(k.State).Should(And(HaveQuorum(), HaveFenced(1), HaveLeader(topic, 0, 2)))
		// Once the new leader has replicated a record, no follower fetches from the old one.
		Eventually(specs.Broker(k, 2).Produce).WithArguments(k.Context(), topic, "kept").Should(Succeed())

		own, _ := specs.Node(k, 1).Partition(topic.Name, 0)
		Expect(own.Leader).To(Equal(1))
		Expect(specs.Broker(k, 1, specs.LeaderAck()...).Produce(k.Context(), topic, "acknowledged")).To(Succeed())
		Expect(specs.Broker(k, 1, impatient).Produce(k.Context(), topic, "timed out")).To(MatchError(kerr.RequestTimedOut))

		zombie.Heal()
		k.AwaitHealthy()
		k.Inject(chaos.ElectPreferred(topic, 0))
		Expect(specs.Values(k, topic)).To(Equal([]string{"kept"}))
	})

	It("quorum health and data-plane health are independent, in both directions", func() {
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2, 3}}, MinISR: 2})
		leader := specs.Broker(k, 1)

		noReplication := k.Inject(chaos.Isolate(chaos.Brokers()).Traffic(chaos.Replication))
		Expect(specs.Broker(k, 1, impatient).Produce(k.Context(), topic, "unreplicated")).To(MatchError(kerr.RequestTimedOut))
		Eventually(k.State).Should(HaveInSync(topic, 0, 1))
		Expect(leader.Produce(k.Context(), topic, "alone")).To(MatchError(kerr.NotEnoughReplicas))
		changesMetadata(k, "without-replication")
		noReplication.Heal()
		k.AwaitHealthy()

		loseQuorum()
		Expect(leader.Produce(k.Context(), topic, "replicated")).To(Succeed())
		Expect(k.State()).To(HaveNoQuorum())
	})
}

func lossOfASoleController() {
	var k *kafkatest.Cluster
	specs.Shared(&k, harness.Config{Brokers: 1, Controllers: 1})

	It("Q5: a first-ever group fails, because its topic cannot be created", func() {
		// Start creates the topic, and deleting it is the only way back to a cluster that never had a group.
		_, err := fixtures.Admin(GinkgoTB(), k).DeleteTopic(k.Context(), "__consumer_offsets")
		Expect(err).NotTo(HaveOccurred())
		Eventually(func() []harness.Partition { return k.State().Topic("__consumer_offsets") }).Should(BeEmpty())
		findCoordinator := func() error {
			_, err := k.Harness().Coordinator(k.Context(), "first")
			return err
		}

		outage := k.Inject(chaos.LoseQuorum())
		Consistently(findCoordinator).Should(MatchError(kerr.CoordinatorNotAvailable))

		outage.Heal()
		Eventually(findCoordinator).Should(Succeed())
	})

	It("Q11: a broker that gets SIGTERM goes on waiting for a controlled shutdown", func() {
		k.Inject(chaos.LoseQuorum())
		k.Inject(chaos.Stop(chaos.Node(1)).Deadline(2 * specs.Stall))

		Expect(k.Log(1)).To(ContainSubstring("Beginning controlled shutdown"))
		Expect(k.Log(1)).NotTo(ContainSubstring(specs.StoppedCleanly))
		Expect(k.History().Events).To(ContainElement(HaveField("Text", "node 1 did not stop within 6s, and was killed")))

		k.HealAll()
		k.AwaitHealthy()
	})

	// This one comes last, as the broker keeps the setting.
	It("Q10: a restarted broker serves nothing, and exits after its registration timeout", func() {
		outage := k.Inject(chaos.LoseQuorum())
		k.Inject(chaos.Restart(chaos.Node(1)).By(chaos.Killing).Set("initial.broker.registration.timeout.ms", "12000"))

		Eventually(func() harness.Status {
			broker := specs.Node(k, 1)
			Expect(broker.Answers()).To(BeFalse())
			return broker.Status
		}).Should(Equal(harness.Down))
		Expect(k.Log(1)).To(ContainSubstring("unable to register with the controller quorum"))
		Expect(k.Context().Err()).To(Succeed(), "the fault explains this exit")

		outage.Heal()
		k.AwaitHealthy()
	})
}

var _ = It("After the quorum is lost Q13: the surviving leader calls itself leader for 1.5 fetch timeouts", specs.Slow, func() {
	const fetchTimeout = 4 * time.Second
	k := specs.Start(harness.Config{Brokers: 3, Settings: map[string]string{"controller.quorum.fetch.timeout.ms": fmt.Sprint(fetchTimeout.Milliseconds())}})
	survivor, began := k.State().Quorum.Leader, time.Now()

	outage := k.Inject(chaos.Kill(chaos.Majority()))
	Expect(outage.Nodes()).NotTo(ContainElement(survivor))
	Expect(k.State()).NotTo(Or(HaveQuorum(), HaveNoQuorum()))
	Eventually(k.State).Should(HaveNoQuorum())
	// The time counts from the last fetch, which came a little before the kill.
	Expect(time.Since(began)).To(BeNumerically(">", fetchTimeout))

	outage.Heal()
	k.AwaitHealthy()
})
