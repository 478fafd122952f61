// Command sarama lets a test drive sarama. Its settings are named after the fields of sarama.Config.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"time"

	"github.com/IBM/sarama"

	"github.com/kraftchaos/kraftchaos/clients/programs/serve"
)

func main() {
	sarama.Logger = log.New(os.Stderr, "", log.Lmicroseconds)
	serve.Main(serve.Library{Producer: producer, Consume: consume})
}

func configOf(settings serve.Settings) (*sarama.Config, error) {
	c := sarama.NewConfig()
	c.ClientID, c.Producer.Return.Successes, c.Consumer.Offsets.Initial = settings[serve.ClientID], true, sarama.OffsetOldest
	var known flag.FlagSet
	for name, field := range map[string]*int{"Net.MaxOpenRequests": &c.Net.MaxOpenRequests, "Producer.Retry.Max": &c.Producer.Retry.Max} {
		known.IntVar(field, name, *field, "")
	}
	for name, field := range map[string]*bool{"Producer.Idempotent": &c.Producer.Idempotent, "Consumer.Offsets.AutoCommit.Enable": &c.Consumer.Offsets.AutoCommit.Enable} {
		known.BoolVar(field, name, *field, "")
	}
	for name, field := range map[string]*time.Duration{
		"Net.ReadTimeout": &c.Net.ReadTimeout, "Producer.Timeout": &c.Producer.Timeout, "Producer.Retry.Backoff": &c.Producer.Retry.Backoff,
	} {
		known.DurationVar(field, name, *field, "")
	}
	acks := known.Int("Producer.RequiredAcks", int(c.Producer.RequiredAcks), "")
	err := settings.Parse(&known)
	c.Producer.RequiredAcks = sarama.RequiredAcks(*acks)
	return c, err
}

func producer(settings serve.Settings) (serve.Send, error) {
	config, err := configOf(settings)
	if err != nil {
		return nil, err
	}
	p, err := sarama.NewAsyncProducer(settings.Brokers(), config)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			select {
			case sent := <-p.Successes():
				sent.Metadata.(serve.Done)(sent.Partition, sent.Offset, nil)
			case failed := <-p.Errors():
				failed.Msg.Metadata.(serve.Done)(0, -1, failed.Err)
			}
		}
	}()
	return func(_ context.Context, topic string, key, value []byte, done serve.Done) {
		p.Input() <- &sarama.ProducerMessage{Topic: topic, Key: sarama.ByteEncoder(key), Value: sarama.ByteEncoder(value), Metadata: done}
	}, nil
}

func consume(ctx context.Context, settings serve.Settings, topic string, seen serve.Sink) error {
	config, err := configOf(settings)
	if err != nil {
		return err
	}
	group, err := sarama.NewConsumerGroup(settings.Brokers(), settings[serve.Group], config)
	if err != nil {
		return err
	}
	defer group.Close()
	// Each call lasts for one generation of the group.
	for ctx.Err() == nil && err == nil {
		err = group.Consume(ctx, []string{topic}, handler{seen, !config.Consumer.Offsets.AutoCommit.Enable})
	}
	return err
}

type handler struct {
	seen    serve.Sink
	commits bool
}

func (handler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (handler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h handler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		h.seen.Processed(m.Partition, m.Offset, m.Key, m.Value)
		session.MarkMessage(m, "")
		if h.commits && len(claim.Messages()) == 0 {
			session.Commit()
		}
	}
	return nil
}
