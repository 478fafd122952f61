// Package orders is a sample application. It uses Kafka and does not depend on kraftchaos.
package orders

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Publisher writes orders to one topic.
type Publisher struct {
	client *kgo.Client
	// err is set if the client could not be created.
	err error
}

// NewPublisher returns a publisher that connects when it is first used.
func NewPublisher(bootstrap []string, topic string) *Publisher {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(bootstrap...),
		kgo.DefaultProduceTopic(topic),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		// With the default of 5 seconds, most of a failover would be spent waiting in the client.
		kgo.MetadataMinAge(250*time.Millisecond),
	)
	return &Publisher{client, err}
}

// Publish returns nil once every in-sync replica has the order.
func (p *Publisher) Publish(ctx context.Context, key, value []byte) error {
	if p.err != nil {
		return p.err
	}
	return p.client.ProduceSync(ctx, &kgo.Record{Key: key, Value: value}).FirstErr()
}

// Close fails any order that is still in flight.
func (p *Publisher) Close() {
	if p.client != nil {
		p.client.Close()
	}
}
