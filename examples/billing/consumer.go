// Package billing is a sample application. It uses Kafka and does not depend on kraftchaos.
package billing

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Order is one record of the orders topic.
type Order struct {
	ID    string `json:"id"`
	Cents int    `json:"cents"`
}

// Consumer charges for each order in a topic, at least once.
type Consumer struct {
	Bootstrap    []string
	Topic, Group string
	// Charge may be called again for the same order after a crash or a rebalance.
	Charge func(Order) error
}

// Run consumes until ctx ends or a charge fails. It commits only what has been charged.
func (c Consumer) Run(ctx context.Context) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(c.Bootstrap...),
		kgo.ConsumeTopics(c.Topic),
		kgo.ConsumerGroup(c.Group),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		// With the defaults, most of a failover would be spent waiting in the client.
		kgo.MetadataMinAge(250*time.Millisecond),
		kgo.MetadataMaxAge(5*time.Second),
		kgo.SessionTimeout(6*time.Second),
		kgo.HeartbeatInterval(time.Second),
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.RequestTimeoutOverhead(2*time.Second),
	)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	for ctx.Err() == nil {
		records := client.PollRecords(ctx, 100).Records()
		for _, record := range records {
			if err := c.handle(record); err != nil {
				return err
			}
		}
		if err := client.CommitRecords(ctx, records...); err != nil && ctx.Err() == nil {
			slog.Warn("commit failed; these orders may be delivered again", "error", err)
		}
		client.AllowRebalance()
	}
	return nil
}

func (c Consumer) handle(record *kgo.Record) error {
	var order Order
	if err := json.Unmarshal(record.Value, &order); err != nil || order.ID == "" {
		slog.Warn("skipping a record that is not an order", "partition", record.Partition, "offset", record.Offset)
		return nil //nolint:nilerr // It would fail on every retry, and hold up the orders behind it.
	}
	if err := c.Charge(order); err != nil {
		return fmt.Errorf("charge order %s: %w", order.ID, err)
	}
	return nil
}
