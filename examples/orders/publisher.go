// Package orders stands for an application: it knows Kafka, and nothing of kraftchaos.
package orders

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Publisher writes orders to one topic.
type Publisher struct {
	client *kgo.Client
	// err is why there is no client.
	err error
}

// NewPublisher returns a publisher that connects when it is first used.
func NewPublisher(bootstrap []string, topic string) *Publisher {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(bootstrap...),
		kgo.DefaultProduceTopic(topic),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		// The default of 5 seconds would be most of each failover.
		kgo.MetadataMinAge(250*time.Millisecond),
	)
	return &Publisher{client, err}
}

// Publish returns nil once every replica in sync has the order.
func (p *Publisher) Publish(ctx context.Context, key, value []byte) error {
	if p.err != nil {
		return p.err
	}
	return p.client.ProduceSync(ctx, &kgo.Record{Key: key, Value: value}).FirstErr()
}

// Close fails any order that is still under way.
func (p *Publisher) Close() {
	if p.client != nil {
		p.client.Close()
	}
}
