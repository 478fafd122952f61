package java_test

import (
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/test/driver"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

func toolSpecs() {
	It("goes through the tap with {clients}, and can be read while it runs", func() {
		topic := k.CreateTopic(harness.Topic{})
		tool := k.StartTool(harness.Tool{
			Name: "kafka-verifiable-producer",
			Args: []string{"--bootstrap-server", "{clients}", "--topic", topic.Name, "--throughput", "50", "--producer.config", "client.properties"},
			// The tool's own retries=0 would turn idempotence off.
			Files: map[string]string{"client.properties": "client.id=verifiable\nretries=2147483647\nenable.idempotence=true\n"},
		})
		successes := func() int { return strings.Count(tool.Output(), "producer_send_success") }
		Eventually(successes).ShouldNot(BeZero())
		k.Inject(chaos.MoveLeader(topic, 0))
		Eventually(k.History).Should(RefreshAndRetry(check.Refresh{Filter: wire.Filter{Client: "verifiable"}}))

		Expect(tool.Stop()).To(Succeed())
		Expect(tool.Stop()).To(Succeed())
		Expect(tool.Output()).NotTo(ContainSubstring("producer_send_error"))
		_, err := tool.AwaitOutput(waitContext(), regexp.MustCompile("never printed"))
		Expect(err).To(MatchError(ContainSubstring("it has ended")))
	})

	It("runs on a leased cluster too, whose metrics can be read", specs.Slow, func() {
		shared := kafkatest.Share(harness.Config{Brokers: 1, Metrics: true})
		DeferCleanup(shared.Stop)
		leased := shared.Lease(GinkgoTB())
		topic, own := leased.CreateTopic(harness.Topic{}), startJava(leased)
		openIn(own, driver.Producer).warm(topic)
		Expect(leased.Metrics(1, "kafka.server:type=BrokerTopicMetrics,name=MessagesInPerSec,topic="+topic.Name)).
			To(ConsistOf(HaveField("Values", HaveKeyWithValue("Count", 1.0))))
		Expect(own.Stop()).To(Succeed())
		Expect(own.Output()).To(ContainSubstring("listening on"))
		Expect(leased.RunTool(harness.Tool{Main: "Missing"})).To(And(HaveField("ExitCode", 1), HaveField("Output", ContainSubstring("Missing"))))
	})

	It("finds kafka-configs wherever this release keeps it", specs.Slow, func() {
		Expect(k.RunTool(harness.Tool{Name: "kafka-configs", Args: []string{"--help"}}).Output).To(ContainSubstring("--entity-type"))
	})

	DescribeTable("is refused", func(tool harness.Tool, reason string) {
		Expect(k.Harness().StartTool(waitContext(), tool)).Error().To(And(MatchError(harness.ErrInvalid), MatchError(ContainSubstring(reason))))
	},
		Entry("with both a name and a class", harness.Tool{Name: "kafka-topics", Main: "Main"}, "set only one"),
		Entry("with a flag in place of a class", harness.Tool{Main: "-version"}, "not the name of a class"),
		Entry("with a jar that would split the class path", harness.Tool{Main: "Main", Files: map[string]string{"a:b.jar": ""}}, "colon"),
	)

	DescribeTable("refuses to read metrics", func(node int, pattern, reason string) {
		Expect(k.Harness().Metrics(waitContext(), node, pattern)).Error().To(And(MatchError(harness.ErrInvalid), MatchError(ContainSubstring(reason))))
	},
		Entry("of a node that is not running", 9, "*:*", "node 9 is not running"),
		Entry("with an invalid JMX pattern", 1, "ErrorsPerSec", "not a JMX pattern"),
	)
}
