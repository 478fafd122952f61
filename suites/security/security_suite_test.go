// This suite shows that secured clusters accept and reject the right clients, and that their traffic can still be inspected.
package security_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

func TestSecurity(t *testing.T) { specs.Run(t, "Security") }

const user = "billing"

// connect returns a client with only these credentials. fixtures.Client would add the admin's.
func connect(k *kafkatest.Cluster, as harness.Credentials, options ...kgo.Opt) *kgo.Client {
	GinkgoHelper()
	client, err := kgo.NewClient(as.Options(append(options, kgo.SeedBrokers(k.Bootstrap()...), kgo.WithContext(k.Context()), kgo.MetadataMinAge(50*time.Millisecond))...)...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(client.Close)
	return client
}

func send(k *kafkatest.Cluster, client *kgo.Client, topic harness.Topic) error {
	return client.ProduceSync(specs.Within(k, specs.Patience), &kgo.Record{Topic: topic.Name, Value: []byte("record")}).FirstErr()
}
