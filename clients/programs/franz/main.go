// Command franz lets a test drive franz-go. Its settings are named after the options of package kgo.
package main

import (
	"context"
	"flag"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/clients/programs/serve"
)

func main() { serve.Main(serve.Library{Producer: producer, Consume: consume}) }

func open(settings serve.Settings, options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options, kgo.SeedBrokers(settings.Brokers()...), kgo.ClientID(settings[serve.ClientID]))
	var known flag.FlagSet
	for name, option := range map[string]func(time.Duration) kgo.Opt{
		"MetadataMinAge":         kgo.MetadataMinAge,
		"RequestTimeoutOverhead": kgo.RequestTimeoutOverhead,
		"ProduceRequestTimeout":  func(d time.Duration) kgo.Opt { return kgo.ProduceRequestTimeout(d) },
		"FetchMaxWait":           func(d time.Duration) kgo.Opt { return kgo.FetchMaxWait(d) },
	} {
		known.Func(name, "", func(text string) error {
			duration, err := time.ParseDuration(text)
			options = append(options, option(duration))
			return err
		})
	}
	if known.Bool("DisableAutoCommit", false, ""); settings["DisableAutoCommit"] == "true" {
		options = append(options, kgo.DisableAutoCommit())
	}
	if err := settings.Parse(&known); err != nil {
		return nil, err
	}
	return kgo.NewClient(options...)
}

func producer(settings serve.Settings) (serve.Send, error) {
	client, err := open(settings)
	return func(ctx context.Context, topic string, key, value []byte, done serve.Done) {
		client.Produce(ctx, &kgo.Record{Topic: topic, Key: key, Value: value}, func(r *kgo.Record, err error) { done(r.Partition, r.Offset, err) })
	}, err
}

func consume(ctx context.Context, settings serve.Settings, topic string, seen serve.Sink) error {
	client, err := open(settings, kgo.ConsumerGroup(settings[serve.Group]), kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	for ctx.Err() == nil {
		records := client.PollFetches(ctx).Records()
		for _, r := range records {
			seen.Processed(r.Partition, r.Offset, r.Key, r.Value)
		}
		if len(records) > 0 && settings["DisableAutoCommit"] == "true" {
			_ = client.CommitRecords(ctx, records...) // A later commit covers them.
		}
	}
	return nil
}
