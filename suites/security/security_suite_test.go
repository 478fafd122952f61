// The suite security shows that secured clusters serve, refuse and can be watched as plain ones can.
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

// connect returns a client that is nobody but who the credentials say.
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
