// This suite shows how Kafka's Java client handles stale leaders and missing metadata. The client has the same version as the cluster.
package java_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/test/driver"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

func TestJava(t *testing.T) { specs.Run(t, "Kafka's Java client") }

// The specs share one cluster, and one JVM for all their clients.
var (
	k           *kafkatest.Cluster
	jvm         *driver.Java
	clientCount int
)

var _ = Describe("The Java client", Ordered, ContinueOnFailure, func() {
	specs.Shared(&k, harness.Config{Brokers: 3, Controllers: 1, Metrics: true, Settings: map[string]string{
		"auto.create.topics.enable":                "false",
		"group.consumer.heartbeat.interval.ms":     "500",
		"group.consumer.min.heartbeat.interval.ms": "500",
	}})
	BeforeAll(func() { jvm = startJava(k) })

	Context("with cached metadata", cacheSpecs)
	Context("with a stale leader", leaderSpecs)
	Context("in a group", groupSpecs)
	Context("without metadata", timeoutSpecs)
	Context("as a tool", toolSpecs)
})

func startJava(k *kafkatest.Cluster) *driver.Java {
	GinkgoHelper()
	started, err := driver.StartJava(k.Context(), k.Harness())
	Expect(err).NotTo(HaveOccurred())
	return started
}

// client is a Java client with an id of its own.
type client struct {
	*driver.Client
	id string
}

// settingsOf parses "name=value" pairs, and adds a unique client id.
func settingsOf(pairs ...string) driver.Settings {
	clientCount++
	return driver.ParseSettings(append([]string{fmt.Sprintf("client.id=java-%d", clientCount)}, pairs...)...)
}

func openIn(jvm *driver.Java, role driver.Role, pairs ...string) client {
	GinkgoHelper()
	settings := settingsOf(pairs...)
	opened, err := jvm.Open(waitContext(), role, settings)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(opened.Close)
	return client{opened, settings["client.id"]}
}

func producer(pairs ...string) client {
	GinkgoHelper()
	return openIn(jvm, driver.Producer, pairs...)
}

func waitContext() context.Context { return specs.Within(k, specs.Patience) }

func (c client) publish(topic harness.Topic, value string) error {
	return c.Publish(waitContext(), topic.Name, 0, value)
}

// warm sends a record, so that the topic is in the client's cache. It retries, because the client's short timeouts may expire on a busy machine.
func (c client) warm(topic harness.Topic) client {
	GinkgoHelper()
	Eventually(c.publish).WithArguments(topic, "warm").Should(Succeed())
	return c
}

func (c client) load(topic harness.Topic) *kafkatest.Load {
	GinkgoHelper()
	load := k.Load(topic, workload.Producer{Send: c.Sender(topic.Name), Rate: 50})
	load.AwaitMoreAcks(10)
	return load
}

func (c client) requests(api wire.API) wire.Filter { return wire.Filter{Client: c.id, API: api} }

func (c client) notLeaderErrors() wire.Filter {
	return wire.Filter{Client: c.id, API: wire.Produce, Error: wire.NotLeaderOrFollower}
}

func (c client) findsNewLeader(by check.Source) OmegaMatcher {
	return RefreshAndRetry(check.Refresh{Filter: c.requests(wire.Produce), By: by})
}

var producerChecks = []check.Check{check.NoLoss, check.NoDuplicates, check.InOrder, check.NoHang}
