package wire_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("A faulty client", Ordered, ContinueOnFailure, func() {
	var (
		k      *kafkatest.Cluster
		topic  harness.Topic
		client *raw
		own    wire.Filter
	)
	specs.Shared(&k, config)
	BeforeEach(func() {
		topic = k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2, 3}}})
		_, address := dial(k.Bootstrap()[0], topic.Name).lookUp(topic)
		client, own = dial(address, topic.Name), wire.Filter{Client: topic.Name}
		Expect(client.produce(topic)).To(BeZero())
	})
	// insist makes a client that keeps producing where it is, and returns the history each time.
	insist := func() history.History {
		client.produce(topic)
		return k.History()
	}

	It("that sticks to the old leader breaks refresh-and-retry, and the failure shows its exchanges", func() {
		k.Inject(chaos.MoveLeader(topic, 0))
		refresh := check.RefreshAndRetry(check.Refresh{Filter: own, Within: 200 * time.Millisecond})
		Eventually(insist).Should(Break(refresh, "met a stale leader, node 1, and was not served again"))
		h := k.History()
		Expect(report.Text(h, check.Run(h, refresh))).To(MatchRegexp(
			`\+\d+\.\d+s  %s -> node 1 Produce v8 acks=1, %[1]s/0 NOT_LEADER_OR_FOLLOWER   <- the stale leader`, topic.Name))
	})

	It("that tries another broker at random breaks it too", func() {
		k.Inject(chaos.MoveLeader(topic, 0).To(chaos.Node(2)))
		Expect(client.produce(topic)).To(Equal(wire.NotLeaderOrFollower))
		Expect(dial(k.Bootstrap()[1], topic.Name).produce(topic)).To(BeZero())
		Expect(k.History()).To(Break(check.RefreshAndRetry(check.Refresh{Filter: own}), "retried at node 2 without asking who leads"))
	})

	It("that retries at once breaks backs-off", func() {
		k.Inject(chaos.Error(wire.Produce, wire.NotEnoughReplicas).Client(topic.Name))
		for range 20 {
			client.produce(topic)
		}
		Expect(k.History()).To(Break(check.BacksOff(own, time.Second), "before 19 retries of Produce at node 1"))
	})

	It("that asks for metadata in a loop breaks metadata-rate", func() {
		Eventually(func() history.History {
			for range 10 {
				client.lookUp(topic)
			}
			return k.History()
		}).Should(Break(check.MetadataRate(topic.Name, 5), `sent \d+ Metadata requests in its busiest second`))
	})

	It("that never asks again breaks refreshes-within", func() {
		Eventually(insist).Should(Break(check.RefreshesWithin(topic.Name, 200*time.Millisecond), "without asking for Metadata"))
	})

	It("that forgets the bootstrap address breaks rebootstraps", func() {
		k.Inject(chaos.MoveAddresses())
		Eventually(k.History).Should(Break(check.Rebootstraps(topic.Name, 200*time.Millisecond), "asked no bootstrap address"))
	})

	It("that writes to a follower breaks never-saw-error, as a sound one breaks saw-error", func() {
		refused := wire.Filter{Client: topic.Name, Error: wire.NotLeaderOrFollower}
		Expect(k.History()).To(And(Uphold(check.NeverSawError(refused)), Not(SeeError(refused))))
		dial(k.Bootstrap()[2], topic.Name).produce(topic)
		Expect(k.History()).To(And(Break(check.NeverSawError(refused), "^1 of 3 replies"), SeeError(refused)))
	})

	It("that sends too much or too little breaks requests", func() {
		own.API = wire.Produce
		Expect(insist()).To(And(HaveRequests(own, 2, 2), Break(check.Requests(own, 0, 1), "^2 requests"), Break(check.Requests(own, 3, check.Unlimited), "^2 requests")))
	})

	It("that was never in use shows nothing", func() {
		nobody := wire.Filter{Client: "nobody"}
		Expect(check.Run(k.History(), check.RefreshAndRetry(check.Refresh{Filter: nobody}), check.BacksOff(nobody, time.Second),
			check.MetadataRate("nobody", 1), check.RefreshesWithin("nobody", time.Second), check.Rebootstraps("nobody", 0),
			check.SawError(nobody), check.NeverSawError(nobody), check.Requests(nobody, 0, 1),
		)).To(HaveEach(HaveField("Status", check.Inconclusive)))
	})
})
