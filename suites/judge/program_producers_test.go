package judge_test

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

// produce sends one record at a time until the program stops, and prints each outcome.
func (p program) produce(id string, send func(*kgo.Record) error) {
	for n := 0; p.pause(); n++ {
		record := p.record(id, n)
		printOutcome(record, send(record))
	}
}

// sendOnce waits for the outcome even after SIGTERM, so that none is left unknown.
func sendOnce(client *kgo.Client, records ...*kgo.Record) error {
	return client.ProduceSync(context.Background(), records...).FirstErr()
}

func sendUntilAcknowledged(client *kgo.Client, record *kgo.Record) error {
	for sendOnce(client, record) != nil {
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

// produceAsync keeps sending while a partition stalls.
func (p program) produceAsync(id string, options ...kgo.Opt) {
	client := p.connect(id, append(options, kgo.ProduceRequestTimeout(time.Second))...)
	defer client.Close()
	for n := 0; p.pause(); n++ {
		client.Produce(context.Background(), p.record(id, n), printOutcome)
	}
	must(client.Flush(context.Background()))
}

func (p program) produceSoundly() { p.produceAsync(bystander) }

func (p program) produceWithRetries() { p.produceAsync(culprit) }

// ifMistaken returns the options only to the program that makes the mistake.
func (p program) ifMistaken(options ...kgo.Opt) []kgo.Opt {
	if p.mistaken {
		return options
	}
	return nil
}

func (p program) produceWithLeaderAck() {
	p.produceAsync(culprit, p.ifMistaken(specs.LeaderAck()...)...)
}

func (p program) produceWithoutIdempotence() {
	p.produceAsync(culprit, p.ifMistaken(kgo.DisableIdempotentWrite())...)
}

func (p program) resendAfterTimeout() {
	client := p.connect(culprit, kgo.ProduceRequestTimeout(specs.Patience))
	defer client.Close()
	p.produce(culprit, func(record *kgo.Record) error {
		answer := make(chan error, 1)
		client.Produce(context.Background(), record, func(_ *kgo.Record, err error) { answer <- err })
		select {
		case err := <-answer:
			return err
		case <-time.After(time.Second):
		}
		event{Name: timedOut}.print()
		if p.mistaken {
			must(sendOnce(client, &kgo.Record{Partition: record.Partition, Value: record.Value}))
		}
		return <-answer
	})
}

// produceToFirstLeaders routes its own requests, because franz-go cannot be kept from finding a new leader.
// The corrected version is franz-go itself, since retries by hand, without idempotence, may duplicate.
func (p program) produceToFirstLeaders() {
	if !p.mistaken {
		p.produceWithRetries()
		return
	}
	client := p.connect(culprit, kgo.DisableIdempotentWrite())
	defer client.Close()
	metadata, err := kadm.NewClient(client).Metadata(context.Background(), p.topic)
	must(err)
	p.produce(culprit, func(record *kgo.Record) error { return sendToLeader(client, metadata.Topics[p.topic], record) })
}

func sendToLeader(client *kgo.Client, topic kadm.TopicDetail, record *kgo.Record) error {
	request := kmsg.NewPtrProduceRequest()
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: topic.Topic, TopicID: topic.ID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: record.Partition, Records: batchOf(record.Value)}}}}
	response, err := request.RequestWith(context.Background(), client.Broker(int(topic.Partitions[record.Partition].Leader)))
	if err != nil {
		return err
	}
	answer := response.Topics[0].Partitions[0]
	record.Offset = answer.BaseOffset
	return kerr.ErrorForCode(answer.ErrorCode)
}

// batchOf encodes a record batch that holds one short value.
func batchOf(value []byte) []byte {
	const lengthEnd, checksumStart, checksumEnd = 12, 17, 21
	record := kmsg.Record{Value: value}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1, Records: record.AppendTo(nil)}
	batch.Length = int32(len(batch.AppendTo(nil)) - lengthEnd)
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[checksumStart:], crc32.Checksum(encoded[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

// failForever treats its first error as fatal, and then fails every send without trying.
func (p program) failForever() {
	client := p.connect(culprit)
	defer client.Close()
	var fatal error
	p.produce(culprit, func(record *kgo.Record) error {
		if !p.mistaken {
			return sendUntilAcknowledged(client, record)
		}
		if fatal == nil {
			fatal = sendOnce(client, record)
		}
		return fatal
	})
}

func (p program) giveUp() {
	client := p.connect(culprit, p.ifMistaken(kgo.RecordRetries(0))...)
	defer client.Close()
	p.produce(culprit, func(record *kgo.Record) error { return sendOnce(client, record) })
}

func (p program) reconnectOnError() {
	client := p.connect(culprit)
	defer func() { client.Close() }()
	p.produce(culprit, func(record *kgo.Record) error {
		for sendOnce(client, record) != nil {
			if p.mistaken {
				client.Close()
				client = p.connect(culprit)
				event{Name: restarted}.print()
			}
		}
		return nil
	})
}

// transact calls commit up to limit times with one record for each partition, and prints them as sent if it returns true.
func (p program) transact(limit int, commit func([]*kgo.Record) bool) {
	for n := 0; n/partitions < limit && p.pause(); n += partitions {
		records := []*kgo.Record{p.record(culprit, n), p.record(culprit, n+1), p.record(culprit, n+2)}
		if commit(records) {
			for _, record := range records {
				printOutcome(record, nil)
			}
		}
	}
}

func (p program) connectTransactional() *kgo.Client {
	return p.connect(culprit, kgo.TransactionalID(p.topic))
}

func (p program) swallowCommitError() {
	client := p.connectTransactional()
	defer func() { client.Close() }()
	p.transact(math.MaxInt, func(records []*kgo.Record) bool {
		for {
			must(client.BeginTransaction())
			must(sendOnce(client, records...))
			if client.EndTransaction(context.Background(), kgo.TryCommit) == nil {
				return true
			}
			client.Close()
			if client = p.connectTransactional(); p.mistaken {
				return true
			}
		}
	})
}

func (p program) commitDespiteSendError() {
	client := p.connectTransactional()
	defer client.Close()
	p.transact(math.MaxInt, func(records []*kgo.Record) bool {
		for {
			must(client.BeginTransaction())
			commit := sendOnce(client, records...) == nil || p.mistaken
			must(client.EndTransaction(context.Background(), kgo.TransactionEndTry(commit)))
			if commit {
				return true
			}
		}
	})
}

const upstreamTransactions = 10

// abortOnPurpose is sound. It aborts every second transaction, and commits the last.
func (p program) abortOnPurpose() {
	client, commit := p.connect("upstream", kgo.TransactionalID(p.topic)), true
	defer client.Close()
	p.transact(upstreamTransactions, func(records []*kgo.Record) bool {
		commit = !commit
		must(client.BeginTransaction())
		must(sendOnce(client, records...))
		must(client.EndTransaction(context.Background(), kgo.TransactionEndTry(commit)))
		return commit
	})
}
