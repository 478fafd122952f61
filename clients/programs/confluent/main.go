//go:build cgo

// Command confluent lets a test drive librdkafka, through confluent-kafka-go. Its settings are librdkafka's.
package main

import (
	"context"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kraftchaos/kraftchaos/clients/programs/serve"
)

func main() { serve.Main(serve.Library{Producer: producer, Consume: consume}) }

func configOf(settings serve.Settings) *kafka.ConfigMap {
	config := kafka.ConfigMap{}
	for name, value := range settings {
		config[name] = value
	}
	return &config
}

func producer(settings serve.Settings) (serve.Send, error) {
	p, err := kafka.NewProducer(configOf(settings))
	if err != nil {
		return nil, err
	}
	go func() {
		for event := range p.Events() {
			if m, isReport := event.(*kafka.Message); isReport {
				m.Opaque.(serve.Done)(m.TopicPartition.Partition, int64(m.TopicPartition.Offset), m.TopicPartition.Error)
			}
		}
	}()
	return func(_ context.Context, topic string, key, value []byte, done serve.Done) {
		anywhere := kafka.TopicPartition{Topic: &topic, Partition: kafka.PartitionAny}
		if err := p.Produce(&kafka.Message{TopicPartition: anywhere, Key: key, Value: value, Opaque: done}, nil); err != nil {
			done(0, -1, err)
		}
	}, nil
}

func consume(ctx context.Context, settings serve.Settings, topic string, seen serve.Sink) error {
	settings["auto.offset.reset"] = "earliest"
	c, err := kafka.NewConsumer(configOf(settings))
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.Subscribe(topic, nil); err != nil {
		return err
	}
	for ctx.Err() == nil {
		switch event := c.Poll(100).(type) {
		case *kafka.Message:
			seen.Processed(event.TopicPartition.Partition, int64(event.TopicPartition.Offset), event.Key, event.Value)
			if settings["enable.auto.offset.store"] == "false" {
				_, _ = c.StoreMessage(event) // It fails only if the partition was reassigned to another member.
			}
		case kafka.Error:
			if event.IsFatal() {
				return event
			}
		}
	}
	return nil
}
