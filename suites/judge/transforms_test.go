package judge_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

// copier is a consume-transform-produce loop that aborts its second transaction.
type copier struct {
	readUncommitted bool
	// commitAfterAbort commits the input's offsets although the output was aborted.
	commitAfterAbort bool
	// dropped counts the records that this loses.
	dropped *atomic.Int64
}

func (c copier) run(ctx context.Context, bootstrap []string, in, out harness.Topic) error {
	isolation := kgo.ReadCommitted()
	if c.readUncommitted {
		isolation = kgo.ReadUncommitted()
	}
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(bootstrap...), kgo.ClientID(culprit), kgo.TransactionalID(out.Name),
		kgo.ConsumerGroup(out.Name), kgo.ConsumeTopics(in.Name), kgo.FetchIsolationLevel(isolation), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer session.Close()
	for transactions := 0; ctx.Err() == nil; {
		records := session.PollFetches(ctx).Records()
		if len(records) == 0 {
			continue
		}
		var copies []*kgo.Record
		for _, record := range records {
			copies = append(copies, &kgo.Record{Topic: out.Name, Key: record.Key, Value: record.Value})
		}
		if err := errors.Join(session.Begin(), session.ProduceSync(ctx, copies...).FirstErr()); err != nil {
			return err
		}
		transactions++
		if _, err := session.End(ctx, transactions != 2); err != nil {
			return err
		}
		if transactions == 2 && c.commitAfterAbort {
			c.dropped.Add(int64(len(records)))
			// The next member starts behind these records.
			return session.Client().CommitRecords(ctx, records...)
		}
	}
	return nil
}

// abortEveryThird publishes each record in a transaction of its own.
func abortEveryThird(client *kgo.Client, topic harness.Topic) workload.Publish {
	calls := 0
	return func(ctx context.Context, key, value []byte) error {
		if err := errors.Join(client.BeginTransaction(), client.ProduceSync(ctx, &kgo.Record{Topic: topic.Name, Key: key, Value: value}).FirstErr()); err != nil {
			return err
		}
		if calls++; calls%3 == 0 {
			return errors.Join(client.EndTransaction(ctx, kgo.TryAbort), workload.ErrRejected)
		}
		return client.EndTransaction(ctx, kgo.TryCommit)
	}
}

// transformMistakes plants the mistakes that only a comparison of input and output shows.
func transformMistakes(cluster func() *kafkatest.Cluster) {
	// run also returns the committed values of both topics.
	run := func(c copier) (h history.History, input, output map[string]int) {
		k := cluster()
		in, out := k.CreateTopic(harness.Topic{Partitions: partitions}), k.CreateTopic(harness.Topic{Partitions: partitions})
		load := k.Load(in, workload.Producer{Rate: 50},
			workload.Producer{Rate: 50, Publish: abortEveryThird(specs.Client(k, kgo.TransactionalID(in.Name)), in)},
			workload.Transform{To: out.Name, Consumers: []workload.Consumer{{}}, Run: func(ctx context.Context) error {
				defer func() { c.commitAfterAbort = false }()
				return c.run(ctx, k.Bootstrap(), in, out)
			}})
		for _, topic := range []harness.Topic{in, out} {
			Eventually(func() []harness.Record { return k.Read(topic) }).Should(ContainElement(HaveField("Transaction", harness.Aborted)))
		}
		load.AwaitMoreAcks(20)
		return load.Finish(), committedValues(k.Read(in)), committedValues(k.Read(out))
	}

	eachRun("copying aborted input", func(name string) {
		It(name+" is caught by atomic-transactions and exactly-once", func() {
			h, input, output := run(copier{readUncommitted: true})
			summary := fmt.Sprintf(`^%d records that were not committed in \S+ were committed to`, countMissing(output, input))
			Expect(h).To(And(Break(check.AtomicTransactions, summary), Break(check.ExactlyOnce, summary)))
		})
	})
	eachRun("committing offsets although the output was aborted", func(name string) {
		It(name+" is caught by atomic-transactions and exactly-once", specs.Slow, func() {
			var dropped atomic.Int64
			h, _, _ := run(copier{commitAfterAbort: true, dropped: &dropped})
			Expect(h).To(Break(check.AtomicTransactions, fmt.Sprintf(`^%d records of \S+ were committed as read, but their output`, dropped.Load())))
			Expect(h).To(Break(check.ExactlyOnce, `records of \S+ never reached`))
		})
	})
	eachRun("either mistake", func(name string) {
		It(name+", once corrected, holds", func() {
			h, input, output := run(copier{})
			Expect(output).To(Equal(input))
			Expect(h).To(Uphold(append(everyRecordCheck, check.AtomicTransactions, check.ExactlyOnce, check.AllConsumed)...))
		})
	})
}
