package security_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = DescribeTableSubtree("A restricted client, authenticated by", func(security harness.Security) {
	var (
		k     *kafkatest.Cluster
		topic harness.Topic
		write harness.ACL
	)
	security.Users, security.ACLs = []string{user}, true
	restricted := func(options ...kgo.Opt) *kgo.Client { return connect(k, k.Credentials(user), options...) }

	Context("on a cluster with ACLs", Ordered, ContinueOnFailure, func() {
		specs.Shared(&k, harness.Config{Security: security})
		BeforeEach(func() {
			topic = k.CreateTopic(harness.Topic{})
			write = harness.ACL{User: user, Operation: "write", Resource: "topic:" + topic.Name}
		})

		It("gets TOPIC_AUTHORIZATION_FAILED until an ACL allows it, unlike the admin", func() {
			Expect(send(k, restricted(), topic)).To(MatchError(kerr.TopicAuthorizationFailed))
			Expect(send(k, specs.Client(k), topic)).To(Succeed())
			k.Allow(write)
			Expect(send(k, restricted(), topic)).To(Succeed())
		})

		It("gets GROUP_AUTHORIZATION_FAILED for a group that no prefix covers", func() {
			Expect(send(k, specs.Client(k), topic)).To(Succeed())
			k.Allow(harness.ACL{User: user, Operation: "read", Resource: write.Resource}, harness.ACL{User: user, Operation: "read", Resource: "group:billing-*"})
			poll := func(group string) kgo.Fetches {
				return restricted(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic.Name)).PollFetches(specs.Within(k, specs.Patience))
			}
			Expect(poll("shipping").Err()).To(MatchError(kerr.GroupAuthorizationFailed))
			Expect(poll("billing-eu").Records()).To(HaveLen(1))
		})

		It("is refused on its open connection once an ACL is revoked, and served after the heal", func() {
			k.Allow(write)
			client := restricted(kgo.ClientID(topic.Name), kgo.DisableIdempotentWrite())
			Expect(send(k, client, topic)).To(Succeed())
			revoked := k.Inject(chaos.RevokeACL(write))
			Expect(send(k, client, topic)).To(MatchError(kerr.TopicAuthorizationFailed))
			Expect(k.History()).To(SeeError(wire.Filter{Client: topic.Name, API: wire.Produce, Error: wire.Code(kerr.TopicAuthorizationFailed.Code)}))
			Eventually(k.History).Should(HaveField("Outages", ContainElement(HaveField("Reason", ContainSubstring("revoke-acl")))))
			revoked.Heal()
			Eventually(send).WithArguments(k, client, topic).Should(Succeed())
		})

		It("cannot have an ACL revoked that does not exist", func(ctx SpecContext) {
			Expect(chaos.Inject(ctx, k.Harness(), chaos.RevokeACL(write))).Error().To(And(MatchError(harness.ErrInvalid), MatchError(ContainSubstring("no such ACL"))))
			write.User = "biling"
			Expect(k.Harness().Allow(ctx, write)).To(MatchError(ContainSubstring(`did you mean "billing"`)))
		})

		It("keeps its permissions across a controller failover and a restart", specs.Slow, func(ctx SpecContext) {
			denied := k.CreateTopic(harness.Topic{})
			k.Allow(write)
			crash := k.Inject(chaos.Kill(chaos.ActiveController()))
			Expect(k.Harness().Allows(ctx, write)).To(BeTrue())
			Expect(k.State().Quorum.Leader).NotTo(Equal(crash.Node()))
			crash.Heal()
			k.AwaitHealthy()
			for _, moved := range []harness.Topic{topic, denied} {
				if k.Leader(moved, 0) != crash.Node() {
					k.Inject(chaos.MoveLeader(moved, 0).To(chaos.Node(crash.Node())))
				}
			}
			Expect(send(k, restricted(), topic)).To(Succeed())
			Expect(send(k, restricted(), denied)).To(MatchError(kerr.TopicAuthorizationFailed))
		})
	})
},
	Entry("its certificate", harness.Security{TLS: harness.MutualTLS}),
	Entry("its password", harness.Security{SASL: harness.ScramSHA256}, specs.Slow),
)
