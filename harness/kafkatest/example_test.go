package kafkatest_test

import (
	"testing"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
)

var t *testing.T // your test's

func Example() {
	k := kafkatest.Start(t, harness.Config{Brokers: 3})
	topic := k.CreateTopic(harness.Topic{Partitions: 1, Replicas: 3, MinISR: 2})

	load := k.Produce(topic, fixtures.Publisher(fixtures.Client(t, k), topic))
	load.AwaitMoreAcks(100)
	crash := k.Inject(chaos.Kill(chaos.LeaderOf(topic, 0)))
	load.AwaitMoreAcks(100)
	crash.Heal()

	k.Verify(load.Finish(), check.NoLoss, check.NoDuplicates)
}
