package orders_test

import (
	"testing"

	"example.com/orders"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
)

func TestOrdersSurviveLeaderCrash(t *testing.T) {
	k := kafkatest.Start(t, harness.Config{Brokers: 3})
	topic := k.CreateTopic(harness.Topic{Partitions: 1, Replicas: 3, MinISR: 2})

	pub := orders.NewPublisher(k.Bootstrap(), topic.Name)
	t.Cleanup(pub.Close)

	load := k.Produce(topic, pub.Publish) // in the background, uniquely numbered records
	load.AwaitMoreAcks(100)

	crash := k.Inject(chaos.Kill(chaos.LeaderOf(topic, 0)))
	load.AwaitMoreAcks(100) // the client found the new leader
	crash.Heal()

	k.Verify(load.Finish(), check.NoLoss, check.NoDuplicates)
}
