// Command kafkago lets a test drive kafka-go. Its settings are named after the fields of Writer, Transport and ReaderConfig.
package main

import (
	"context"
	"flag"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/kraftchaos/kraftchaos/clients/programs/serve"
)

func main() { serve.Main(serve.Library{Producer: producer, Consume: consume}) }

func producer(settings serve.Settings) (serve.Send, error) {
	transport := &kafka.Transport{ClientID: settings[serve.ClientID]}
	w := &kafka.Writer{Addr: kafka.TCP(settings.Brokers()...), Transport: transport}
	var known flag.FlagSet
	known.TextVar(&w.RequiredAcks, "RequiredAcks", w.RequiredAcks, "")
	known.IntVar(&w.MaxAttempts, "MaxAttempts", 0, "")
	for name, field := range map[string]*time.Duration{"BatchTimeout": &w.BatchTimeout, "WriteTimeout": &w.WriteTimeout, "MetadataTTL": &transport.MetadataTTL} {
		known.DurationVar(field, name, 0, "")
	}
	deadline := known.Duration("deadline", 0, "timeout of each WriteMessages call; makes the calls synchronous")
	if err := settings.Parse(&known); err != nil {
		return nil, err
	}
	if *deadline > 0 {
		return func(ctx context.Context, topic string, key, value []byte, done serve.Done) {
			ctx, cancel := context.WithTimeout(ctx, *deadline)
			defer cancel()
			done(0, -1, w.WriteMessages(ctx, kafka.Message{Topic: topic, Key: key, Value: value}))
		}, nil
	}
	w.Async, w.Completion = true, func(messages []kafka.Message, err error) {
		for _, m := range messages {
			m.WriterData.(serve.Done)(0, -1, err)
		}
	}
	return func(ctx context.Context, topic string, key, value []byte, done serve.Done) {
		if err := w.WriteMessages(ctx, kafka.Message{Topic: topic, Key: key, Value: value, WriterData: done}); err != nil {
			done(0, -1, err)
		}
	}, nil
}

func consume(ctx context.Context, settings serve.Settings, topic string, seen serve.Sink) error {
	dialer := *kafka.DefaultDialer
	dialer.ClientID = settings[serve.ClientID]
	config := kafka.ReaderConfig{Brokers: settings.Brokers(), GroupID: settings[serve.Group], Topic: topic, Dialer: &dialer}
	var known flag.FlagSet
	known.DurationVar(&config.MaxWait, "MaxWait", 0, "")
	commitAfterProcessing := known.Bool("FetchMessage", false, "commit after processing; ReadMessage commits before")
	if err := settings.Parse(&known); err != nil {
		return err
	}
	reader := kafka.NewReader(config)
	defer reader.Close()
	next := reader.ReadMessage
	if *commitAfterProcessing {
		next = reader.FetchMessage
	}
	for {
		m, err := next(ctx)
		if err != nil {
			return err
		}
		seen.Processed(int32(m.Partition), m.Offset, m.Key, m.Value)
		if *commitAfterProcessing {
			_ = reader.CommitMessages(ctx, m) // A later commit covers it.
		}
	}
}
