package java_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/test/driver"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

// The timeouts differ, so that the time of a failure shows which one expired.
const (
	maxBlock        = time.Second
	deliveryTimeout = 1500 * time.Millisecond
	// tolerance is how late a timeout may fire. It is far below the defaults, which would apply if a setting were ignored.
	tolerance = 15 * time.Second
)

var (
	blocking = []string{"max.block.ms=1000"}
	expiring = []string{"delivery.timeout.ms=1500", "request.timeout.ms=1000"}
)

func notPresent(topic harness.Topic) string {
	return fmt.Sprintf("TimeoutException: Topic %s not present in metadata after 1000 ms.", topic.Name)
}

// expiry matches the beginning only, as Kafka 4.3 added a sentence.
func expiry(topic harness.Topic) OmegaMatcher {
	return MatchRegexp(`^TimeoutException: Expiring 1 record\(s\) for %s-0:\d+ ms has passed since batch creation`, topic.Name)
}

func failsAfter(limit time.Duration, text OmegaMatcher, call func() error) {
	GinkgoHelper()
	began := time.Now()
	Expect(call()).To(MatchError(text))
	// Java's clock counts whole milliseconds.
	Expect(time.Since(began)).To(And(BeNumerically(">", limit-5*time.Millisecond), BeNumerically("<", limit+tolerance)))
}

func timeoutSpecs() {
	var topic harness.Topic
	BeforeEach(func() { topic = k.CreateTopic(harness.Topic{Placement: [][]int{{1}}}) })
	unreachable := chaos.Refuse(chaos.Brokers()).Traffic(chaos.Client)
	sending := func(p client) func() error { return func() error { return p.publish(topic, "too early") } }
	recovers := func(p client) {
		GinkgoHelper()
		p.warm(topic)
		Expect(specs.Values(k, topic)).NotTo(ContainElement("too early"))
	}

	DescribeTable("says after max.block.ms that a new topic is not present in metadata, and names no cause",
		func(fault chaos.Fault, settings ...string) {
			outage := k.Inject(fault)
			p := producer(append(settings, blocking...)...)
			failsAfter(maxBlock, Equal(notPresent(topic)), sending(p))
			outage.Heal()
			recovers(p)
		},
		Entry("when connections are refused", unreachable),
		Entry("when the cluster is blackholed", chaos.Blackhole(chaos.Brokers()).Traffic(chaos.Client)),
		Entry("when the brokers are slow", chaos.Latency(chaos.Brokers(), time.Second).Traffic(chaos.Client)),
		Entry("however low metadata.max.age.ms is", unreachable, "metadata.max.age.ms=50"),
	)

	It("gives the same error for a wrong bootstrap address", func() {
		// The host is the driver's own loopback address, and nothing listens on this port.
		failsAfter(maxBlock, Equal(notPresent(topic)), sending(producer(append(blocking, "bootstrap.servers="+jvm.Host+":17471")...)))
		recovers(producer(blocking...))
	})

	It("names the broker's error as the cause when the topic is missing, after repeated Metadata requests", func() {
		p := producer(blocking...).warm(topic)
		topic = harness.Topic{Name: topic.Name + "-missing"}
		failsAfter(maxBlock, HavePrefix(notPresent(topic)+" Caused by UnknownTopicOrPartitionException"), sending(p))
		Expect(k.History()).To(HaveRequests(wire.Filter{Client: p.id, Topic: topic.Name, Error: wire.UnknownTopicOrPartition}, 2, check.Unlimited))
		topic = k.CreateTopic(topic)
		recovers(p)
	})

	It("names the partition count when a partition is missing", func() {
		p := producer(blocking...).warm(topic)
		failsAfter(maxBlock, Equal("TimeoutException: Partition 7 of topic "+topic.Name+" with partition count 1 is not present in metadata after 1000 ms."),
			func() error { return p.Publish(waitContext(), topic.Name, 7, "too early") })
		recovers(p)
	})

	It("lets a record for a cached topic expire at delivery.timeout.ms, though every refresh fails", func() {
		p := producer(slices.Concat(blocking, expiring, []string{"metadata.max.age.ms=100"})...).warm(topic)
		outage := k.Inject(unreachable)
		failsAfter(deliveryTimeout, expiry(topic), sending(p))
		outage.Heal()
		recovers(p)
	})

	It("keeps sending to a cached topic, and fails only for a new one", func() {
		p, uncached := producer(blocking...).warm(topic), k.CreateTopic(harness.Topic{})
		outage := k.Inject(chaos.WithholdMetadata().Client(p.id))
		Expect(p.publish(topic, "cached")).To(Succeed())
		topic = uncached
		failsAfter(maxBlock, Equal(notPresent(topic)), sending(p))
		outage.Heal()
		recovers(p)
	})

	It("lets a record expire when its leader's advertised address is unreachable", func() {
		outage := k.Inject(chaos.Refuse(chaos.Node(1)).Traffic(chaos.Client))
		p := producer(expiring...)
		Expect(p.Leaders(waitContext(), topic.Name)).To(Equal([]int{1}))
		failsAfter(deliveryTimeout, expiry(topic), sending(p))
		outage.Heal()
		recovers(p)
	})

	It("lets a record expire when its partition has no leader", specs.Slow, func() {
		crash := k.Inject(chaos.Kill(chaos.Node(1)))
		Eventually(func() int { return k.State().Topic(topic.Name)[0].Leader }).Should(Equal(harness.NoLeader))
		p := producer(expiring...)
		failsAfter(deliveryTimeout, expiry(topic), sending(p))
		crash.Heal()
		recovers(p)
	})

	It("times out during a lost quorum only on a topic that would have to be created", specs.Slow, func() {
		own := specs.Start(harness.Config{Brokers: 1, Controllers: 1})
		existing := own.CreateTopic(harness.Topic{})
		p := openIn(startJava(own), driver.Producer, blocking...)
		outage := own.Inject(chaos.LoseQuorum())
		p.warm(existing)
		failsAfter(maxBlock, HavePrefix(notPresent(topic)+" Caused by UnknownTopicOrPartitionException"), sending(p))
		outage.Heal()
		p.warm(topic)
	})

	DescribeTable("fails a lookup after default.api.timeout.ms, with a different message",
		func(role driver.Role, text string, settings ...string) {
			outage := k.Inject(unreachable)
			c := openIn(jvm, role, append(settings, "default.api.timeout.ms=1000", "request.timeout.ms=1000")...)
			lookUp := func() ([]int, error) { return c.Leaders(waitContext(), topic.Name) }
			failsAfter(time.Second, HavePrefix("TimeoutException: "+text), func() error {
				_, err := lookUp()
				return err
			})
			outage.Heal()
			Eventually(lookUp).Should(Equal([]int{1}))
		},
		Entry("in a consumer", driver.Consumer, "Timeout expired while fetching topic metadata"),
		Entry("in an admin client", driver.Admin, "Timed out waiting for a node assignment."),
	)
}
