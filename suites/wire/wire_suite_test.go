// The suite wire shows the tap, its faults and the wire checks at work, with franz-go.
package wire_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

func TestWire(t *testing.T) { specs.Run(t, "Wire") }

// A dedicated controller keeps a broker's crash from costing an election as well.
var config = harness.Config{Brokers: 3, Controllers: 1}

// app is a client with an id and a topic of its own.
type app struct {
	*kgo.Client
	k     *kafkatest.Cluster
	topic harness.Topic
}

// id is also the topic's name.
func (a app) id() string { return a.topic.Name }

func (a app) filter(api wire.API) wire.Filter { return wire.Filter{Client: a.id(), API: api} }

func (a app) exchanges(api wire.API) []wire.Exchange { return a.k.History().Wire.Select(a.filter(api)) }

func newApp(k *kafkatest.Cluster, topic harness.Topic, options ...kgo.Opt) app {
	GinkgoHelper()
	topic = k.CreateTopic(topic)
	return app{specs.Client(k, append([]kgo.Opt{kgo.ClientID(topic.Name), kgo.DefaultProduceTopic(topic.Name), patient}, options...)...), k, topic}
}

// patient keeps a slow machine from adding retries to a spec that counts them.
var patient = kgo.RequestTimeoutOverhead(specs.Patience)

// textbook caps Produce and Fetch at the last versions without a leader hint.
func textbook() kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(wire.Produce.Key(), 9)
	versions.SetMaxKeyVersion(wire.Fetch.Key(), 11)
	return kgo.MaxVersions(versions)
}

func (a app) send(value string) error {
	return a.ProduceSync(specs.Within(a.k, specs.Patience), kgo.StringRecord(value)).FirstErr()
}

// sending returns at once.
func (a app) sending(value string) <-chan error {
	outcome := make(chan error, 1)
	a.Produce(a.k.Context(), kgo.StringRecord(value), func(_ *kgo.Record, err error) { outcome <- err })
	return outcome
}

func (a app) refresh(by check.Source) check.Refresh {
	return check.Refresh{Filter: wire.Filter{Client: a.id()}, By: by}
}
