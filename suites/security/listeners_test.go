package security_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/format"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = DescribeTableSubtree("A cluster that requires", func(security harness.Security) {
	var k *kafkatest.Cluster
	if security.SASL != "" || security.TLS == harness.MutualTLS {
		security.Users = []string{user}
	}
	// appUser returns the credentials of the ordinary user, or of the admin if the cluster has no authentication.
	appUser := func() harness.Credentials { return k.Credentials(append(security.Users, harness.Admin)[0]) }

	Context("from its clients", Ordered, ContinueOnFailure, func() {
		BeforeAll(func() {
			GinkgoT().Setenv("KRAFTCHAOS_ARTIFACTS", GinkgoT().TempDir())
			k = specs.Start(harness.Config{Brokers: 2, Security: security})
		})

		It("serves valid clients, and supports protocol faults and wire checks", func() {
			topic := k.CreateTopic(harness.Topic{})
			client := connect(k, appUser(), kgo.ClientID("app"))
			load := k.Load(topic, workload.Producer{Publish: fixtures.Publisher(client, topic)}, workload.Consumer{})
			load.AwaitMoreProcessed(10)
			k.Inject(chaos.Drop(wire.Produce).At(chaos.Reply).Times(1)).AwaitHits(1)
			k.Inject(chaos.Error(wire.Produce, wire.NotEnoughReplicas).Times(1)).AwaitHits(1)
			load.AwaitMoreAcks(10)
			k.Inject(chaos.MoveLeader(topic, 0))
			load.AwaitMoreAcks(10)
			Expect(load.Finish()).To(Uphold(check.NoLoss, check.NoDuplicates, check.AllConsumed, check.RefreshAndRetry(check.Refresh{Filter: wire.Filter{Client: "app"}})))
		})

		It("serves Kafka's Java client, configured by JavaProperties", func() {
			topic := k.CreateTopic(harness.Topic{})
			result := k.RunTool(harness.Tool{
				Name: "kafka-topics", Args: []string{"--bootstrap-server", "{clients}", "--command-config", "client.properties", "--list"},
				Files: map[string]string{"client.properties": appUser().JavaProperties() + "client.id=java\n"},
			})
			Expect(result.Output).To(ContainSubstring(topic.Name))
			Expect(k.History()).To(HaveRequests(wire.Filter{Client: "java", API: wire.Metadata}, 1, check.Unlimited))
		})

		// Debian's kcat has a librdkafka from before 2.6.1, which sends a SCRAM nonce that Kafka 4 refuses.
		if security.SASL == "" || security.SASL == harness.Plain {
			It("serves librdkafka, configured by CredentialFiles", func() {
				topic := k.CreateTopic(harness.Topic{})
				files := k.CredentialFiles(appUser().User)
				Expect(os.Stat(files.Librdkafka)).To(WithTransform(os.FileInfo.Mode, BeEquivalentTo(0o600)))
				Expect(exec.CommandContext(k.Context(), "kcat", "-F", files.Librdkafka, "-b", k.Bootstrap()[0], "-m", "60", "-L").Output()).To(ContainSubstring(topic.Name))
			})
		}

		It("rejects a client whose credentials are incomplete or wrong", func() {
			pingWith := func(change func(*harness.Credentials)) error {
				credentials := appUser()
				change(&credentials)
				return connect(k, credentials, kgo.RequestRetries(0)).Ping(specs.Within(k, specs.Patience))
			}
			notes := func() (notes []string) {
				for _, connection := range k.History().Wire.Connections {
					notes = append(notes, connection.Note)
				}
				return notes
			}
			Expect(pingWith(func(*harness.Credentials) {})).To(Succeed())
			if security.TLS != "" {
				Expect(pingWith(func(c *harness.Credentials) { c.Authority = nil })).NotTo(Succeed())
				Eventually(notes).Should(ContainElement("the client speaks plaintext to a TLS port"))
			}
			if security.TLS == harness.MutualTLS {
				Expect(pingWith(func(c *harness.Credentials) { c.Certificate = nil })).NotTo(Succeed())
				Eventually(notes).Should(ContainElement(ContainSubstring("didn't provide a certificate")))
			}
			if security.SASL != "" {
				Expect(pingWith(func(c *harness.Credentials) { c.SASL = "" })).NotTo(Succeed())
				Expect(pingWith(func(c *harness.Credentials) { c.Password += "-wrong" })).To(MatchError(kerr.SaslAuthenticationFailed))
				Expect(k.History()).To(SeeError(wire.Filter{Error: wire.Code(kerr.SaslAuthenticationFailed.Code)}))
			}
		})

		if security.SASL != "" {
			It("accepts a client that sends its password outside Kafka's frames", func() {
				versions := kversion.Stable()
				versions.SetMaxKeyVersion(kmsg.SASLHandshake.Int16(), 0)
				Expect(send(k, connect(k, appUser(), kgo.ClientID("old"), kgo.MaxVersions(versions)), k.CreateTopic(harness.Topic{}))).To(Succeed())
				Expect(k.History().Wire.Exchanges).NotTo(ContainElement(HaveField("Note", ContainSubstring("not understood"))))
			})
		}

		It("shows no password or key in a log, the trace or the evidence", func() {
			k.CreateTopic(harness.Topic{Name: "written-last"})
			evidence := func() (all string, err error) {
				files, err := filepath.Glob(filepath.Join(k.History().Evidence, "*"))
				for _, file := range files {
					content, readErr := os.ReadFile(file)
					all, err = all+string(content), errors.Join(err, readErr)
				}
				return all, err
			}
			Eventually(evidence).Should(And(ContainSubstring("written-last"), ContainSubstring(specs.Started), ContainSubstring(`"api":"Produce"`)))
			shown, _ := evidence()
			shown += fmt.Sprintf("%v %+v %#v", k.History(), k.Harness().Config(), appUser()) + format.Object(appUser(), 0)
			Expect(strings.Contains(shown, "PRIVATE KEY")).To(BeFalse())
			for _, credentials := range []harness.Credentials{appUser(), k.Credentials(harness.Admin)} {
				for _, secret := range append(strings.Split(string(credentials.Key), "\n"), credentials.Password) {
					Expect(secret != "" && strings.Contains(shown, secret)).To(BeFalse(), "a secret of %s is shown", credentials.User)
				}
			}
		})
	})
},
	Entry("mutual TLS and SCRAM-SHA-512", harness.Security{TLS: harness.MutualTLS, SASL: harness.ScramSHA512}),
	Entry("TLS", harness.Security{TLS: harness.ServerTLS}, specs.Slow),
	Entry("mutual TLS", harness.Security{TLS: harness.MutualTLS}, specs.Slow),
	Entry("PLAIN", harness.Security{SASL: harness.Plain}, specs.Slow),
	Entry("TLS and SCRAM-SHA-256", harness.Security{TLS: harness.ServerTLS, SASL: harness.ScramSHA256}, specs.Slow),
)
