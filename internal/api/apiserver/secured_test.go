package apiserver_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

func TestSecuredClusterIsLeased(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a cluster of its own")
	}
	shared := kafkatest.Share(harness.Config{Brokers: 1, Security: harness.Security{
		TLS: harness.MutualTLS, SASL: harness.ScramSHA256, Users: []string{"billing"}, ACLs: true,
	}})
	defer shared.Stop() //nolint:errcheck // Other tests are about that.
	publish := func(t *testing.T, k *kafkatest.Cluster) error {
		topic := k.CreateTopic(harness.Topic{Name: "orders"})
		return fixtures.Publisher(fixtures.Client(t, k, k.Credentials("billing").Options()...), topic)(t.Context(), nil, nil)
	}
	t.Run("its credentials work", func(t *testing.T) {
		k := shared.Lease(t)
		k.Allow(harness.ACL{User: "billing", Operation: "write", Resource: "topic:ord*"})
		if err := publish(t, k); err != nil {
			t.Error(err)
		}
		k.Load(k.CreateTopic(harness.Topic{}), workload.Producer{}).AwaitMoreAcks(5)
	})
	t.Run("the last test's ACLs are gone", func(t *testing.T) {
		if err := publish(t, shared.Lease(t)); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("a send gave %v", err)
		}
	})
}
