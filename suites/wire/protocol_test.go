package wire_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("A protocol fault", Ordered, ContinueOnFailure, func() {
	var k *kafkatest.Cluster
	specs.Shared(&k, config)
	noRetries := []kgo.Opt{kgo.DisableIdempotentWrite(), kgo.RecordRetries(0)}

	DescribeTable("answers with an error", func(stage chaos.Stage, logged ...string) {
		a := newApp(k, harness.Topic{}, noRetries...)
		fault := k.Inject(chaos.Error(wire.Produce, wire.NotEnoughReplicas).At(stage).Client(a.id()).Times(1))
		Expect(a.send("struck")).To(MatchError(kerr.NotEnoughReplicas))
		Expect(a.send("spared")).To(Succeed())
		Expect(fault.Hits()).To(Equal(1))
		Expect(specs.Values(k, a.topic)).To(Equal(logged))
	},
		Entry("in the broker's place", chaos.Request, "spared"),
		Entry("after the broker's work", chaos.Reply, "struck", "spared"),
	)

	It("fails one partition of a request, and lets the broker serve the rest", func() {
		a := newApp(k, harness.Topic{Placement: [][]int{{1}, {1}}}, append(noRetries, kgo.ManualFlushing(), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
		k.Inject(chaos.Error(wire.Produce, wire.Code(kerr.InvalidRecord.Code)).Partition(a.topic, 1))
		outcomes := make([]error, 2)
		for partition := range outcomes {
			a.Produce(k.Context(), &kgo.Record{Partition: int32(partition)}, func(_ *kgo.Record, err error) { outcomes[partition] = err })
		}
		Expect(a.Flush(k.Context())).To(Succeed())
		Expect(outcomes).To(HaveExactElements(Succeed(), MatchError(kerr.InvalidRecord)))
		Expect(k.Read(a.topic)).To(ConsistOf(HaveField("Partition", 0)))
	})

	It("strikes only the brokers and topics that it names", func() {
		struck, spared := newApp(k, harness.Topic{Placement: [][]int{{1}}}, noRetries...), newApp(k, harness.Topic{Placement: [][]int{{2}}}, noRetries...)
		for _, fault := range []chaos.Fault{chaos.Error(wire.Produce, wire.NotEnoughReplicas).On(chaos.Node(1)), chaos.Error(wire.Produce, wire.NotEnoughReplicas).Topic(struck.topic)} {
			active := k.Inject(fault)
			Expect(struck.send("no")).NotTo(Succeed())
			Expect(spared.send("yes")).To(Succeed())
			active.Heal()
			Expect(struck.send("yes")).To(Succeed())
		}
	})

	It("skips, counts and draws its hits", func() {
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1}}})
		client := dial(k.Bootstrap()[0], topic.Name)
		failures := func(fault chaos.Fault, sends int) (failed []int) {
			active := k.Inject(fault.Client(topic.Name))
			defer active.Heal()
			for n := 1; n <= sends; n++ {
				if client.produce(topic) != 0 {
					failed = append(failed, n)
				}
			}
			Expect(active.Hits()).To(Equal(len(failed)))
			return failed
		}
		fail := chaos.Error(wire.Produce, wire.NotEnoughReplicas)
		Expect(failures(fail, 3)).To(Equal([]int{1, 2, 3}))
		Expect(failures(fail.Skip(2).Times(3), 8)).To(Equal([]int{3, 4, 5}))
		// That is seven standard deviations either way.
		Expect(len(failures(fail.Chance(0.5), 200))).To(BeNumerically("~", 100, 50))
	})

	DescribeTable("can fail what a group and a transaction need, and the client gets over it", func(api wire.API, code wire.Code) {
		in, out := k.CreateTopic(harness.Topic{}), k.CreateTopic(harness.Topic{})
		fault := k.Inject(chaos.Error(api, code).Client("kraftchaos-*").Times(1))
		load := k.Load(in, workload.Producer{}, workload.Consumer{}, workload.Transform{To: out.Name})
		fault.AwaitHits(1)
		load.AwaitMoreProcessed(5)
		fault.Heal()
		Expect(load.Finish()).To(Uphold(check.SawError(wire.Filter{API: api, Error: code}), check.AllConsumed, check.ExactlyOnce))
	},
		Entry(nil, wire.Fetch, wire.NotLeaderOrFollower),
		Entry(nil, wire.ListOffsets, wire.NotLeaderOrFollower),
		Entry(nil, wire.FindCoordinator, wire.CoordinatorNotAvailable),
		Entry(nil, wire.JoinGroup, wire.NotCoordinator),
		Entry(nil, wire.OffsetFetch, wire.CoordinatorLoadInProgress),
		Entry(nil, wire.OffsetCommit, wire.NotCoordinator),
		Entry(nil, wire.InitProducerID, wire.CoordinatorLoadInProgress),
		Entry(nil, wire.EndTxn, wire.CoordinatorLoadInProgress),
	)

	DescribeTable("holds until the heal", func(stage chaos.Stage, loggedMeanwhile int) {
		a := newApp(k, harness.Topic{})
		fault := k.Inject(chaos.Hold(wire.Produce).At(stage).Client(a.id()))
		outcome := a.sending("held")
		fault.AwaitHits(1)
		Consistently(outcome, 200*time.Millisecond).ShouldNot(Receive())
		Expect(k.Read(a.topic)).To(HaveLen(loggedMeanwhile))
		fault.Heal()
		Eventually(outcome).Should(Receive(Succeed()))
		Expect(a.exchanges(wire.Produce)).To(HaveLen(1))
	}, Entry("a request", chaos.Request, 0), Entry("a reply", chaos.Reply, 1))

	DescribeTable("delays", func(stage chaos.Stage) {
		const delay = 300 * time.Millisecond
		a := newApp(k, harness.Topic{})
		k.Inject(chaos.Delay(wire.Produce, delay).At(stage).Client(a.id()))
		Expect(a.send("late")).To(Succeed())
		late := a.exchanges(wire.Produce)[0]
		Expect(late.Ended - late.Sent).To(BeNumerically(">=", delay))
		Expect(late.Note).To(HavePrefix("delay api=Produce"))
	}, Entry("a request", chaos.Request), Entry("a reply", chaos.Reply))

	DescribeTable("drops", func(stage chaos.Stage, logged ...string) {
		a := newApp(k, harness.Topic{}, kgo.DisableIdempotentWrite())
		k.Inject(chaos.Drop(wire.Produce).At(stage).Client(a.id()).Times(1))
		Expect(a.send("retried")).To(Succeed())
		Expect(a.exchanges(wire.Produce)).To(HaveExactElements(HaveField("Fate", wire.Lost), HaveField("Fate", wire.Answered)))
		Expect(specs.Values(k, a.topic)).To(Equal(logged))
	}, Entry("a request", chaos.Request, "retried"), Entry("a reply", chaos.Reply, "retried", "retried"))

	It("throttles, whether or not the client heeds it", func() {
		const pause = 300 * time.Millisecond
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1}}})
		heedless := dial(k.Bootstrap()[0], topic.Name)
		k.Inject(chaos.Throttle(wire.Produce, pause).Client(topic.Name).Times(1))
		Expect([]wire.Code{heedless.produce(topic), heedless.produce(topic)}).To(HaveEach(BeZero()))
		seen := k.History().Wire.Select(wire.Filter{Client: topic.Name})
		Expect(seen[0].Throttle).To(Equal(pause))
		Expect(seen[1].Ended - seen[0].Sent).To(BeNumerically(">=", pause))
	})

	It("serves stale metadata", func() {
		a := newApp(k, harness.Topic{}, textbook())
		Expect(a.send("before")).To(Succeed())
		old, asking := k.Leader(a.topic, 0), dial(k.Bootstrap()[0], a.id())
		stale := k.Inject(chaos.StaleMetadata().Client(a.id()))
		k.Inject(chaos.MoveLeader(a.topic, 0))
		leader, address := asking.lookUp(a.topic)
		Expect(leader).To(Equal(old))
		Expect(dial(address, "probe").produce(a.topic)).To(Equal(wire.NotLeaderOrFollower))

		outcome := a.sending("misled")
		stale.AwaitHits(3)
		Expect(outcome).NotTo(Receive())
		stale.Heal()
		Eventually(outcome).Should(Receive(Succeed()))
	})

	It("withholds metadata, which only a client that needs some notices", func() {
		warm, cold := newApp(k, harness.Topic{}), newApp(k, harness.Topic{})
		Expect(warm.send("before")).To(Succeed())
		withheld := k.Inject(chaos.WithholdMetadata())
		outcome := cold.sending("waiting")
		withheld.AwaitHits(1)
		Expect(warm.send("meanwhile")).To(Succeed())
		Expect(outcome).NotTo(Receive())
		withheld.Heal()
		Eventually(outcome).Should(Receive(Succeed()))
	})

	It("cuts off one client and not the others", func() {
		cut, other := newApp(k, harness.Topic{Placement: [][]int{{1}}}), newApp(k, harness.Topic{Placement: [][]int{{1}}})
		Expect(cut.send("before")).To(Succeed())
		fault := k.Inject(chaos.CutClient(cut.id()))
		outcome := cut.sending("waiting")
		fault.AwaitHits(1)
		Expect(other.send("meanwhile")).To(Succeed())
		Expect(outcome).NotTo(Receive())
		fault.Heal()
		Eventually(outcome).Should(Receive(Succeed()))
	})

	It("moves every advertised address, and franz-go goes back to the bootstrap address", func() {
		a := newApp(k, harness.Topic{})
		Expect(a.send("before")).To(Succeed())
		asking := dial(k.Bootstrap()[0], "asking")
		_, old := asking.lookUp(a.topic)
		moved := k.Inject(chaos.MoveAddresses())
		_, current := asking.lookUp(a.topic)
		Expect(current).NotTo(Equal(old))

		Expect(a.send("after")).To(Succeed())
		Expect(k.History()).To(Rebootstrap(a.id(), specs.Patience))
		moved.Heal()
		Expect([]wire.Code{dial(old, "probe").produce(a.topic), dial(current, "probe").produce(a.topic)}).To(HaveEach(BeZero()))
	})

	It("that nothing meets is reported, and so is a trigger that never comes", func(ctx SpecContext) {
		for _, fault := range []chaos.Fault{chaos.Drop(wire.Produce).Client("nobody"), chaos.Kill(chaos.Node(1)).When(chaos.Reply, wire.Filter{Client: "nobody"}, 0)} {
			active, err := chaos.Inject(ctx, k.Harness(), fault)
			Expect(err).NotTo(HaveOccurred())
			Expect(active.CheckTraffic()).To(MatchError(chaos.ErrNoTraffic))
			Expect(active.Heal(ctx)).To(MatchError(chaos.ErrNoTraffic))
		}
		Expect(specs.Node(k, 1).Status).To(Equal(harness.Running))
	})

	It("is refused on a node that is no broker, or a partition that is not there", func(ctx SpecContext) {
		topic := k.CreateTopic(harness.Topic{})
		Expect(chaos.Inject(ctx, k.Harness(), chaos.Drop("").On(chaos.ActiveController()))).Error().To(MatchError(ContainSubstring("node 4 is not a broker")))
		Expect(chaos.Inject(ctx, k.Harness(), chaos.Drop("").Partition(topic, 1))).Error().To(MatchError(ContainSubstring("has the partitions 0 to 0")))
	})
})

var _ = Describe("A trigger", func() {
	It("kills the leader after it appended a batch and before the client saw the answer", specs.Slow, func() {
		k := specs.Start(config)
		a := newApp(k, harness.Topic{}, kgo.DisableIdempotentWrite())
		old := k.Leader(a.topic, 0)
		crash := k.Inject(chaos.Kill(chaos.LeaderOf(a.topic, 0)).When(chaos.Reply, a.filter(wire.Produce), 1))
		Expect(a.send("spared")).To(Succeed())
		Expect(crash.Hits()).To(BeZero())

		Expect(a.send("twice")).To(Succeed())
		crash.AwaitHits(1)
		Expect(crash.Node()).To(Equal(old))
		Expect(a.exchanges(wire.Produce)[1]).To(And(HaveField("Broker", old), HaveField("Fate", wire.Lost), HaveField("Note", HavePrefix("kill leader:"))))
		Expect(specs.Values(k, a.topic)).To(Equal([]string{"spared", "twice", "twice"}))
		crash.Heal()
		k.AwaitHealthy()
	})
})
