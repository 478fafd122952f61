package judge_test

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("An ordinary mistake", Ordered, ContinueOnFailure, func() {
	var k *kafkatest.Cluster
	specs.Shared(&k, config)

	// planted runs a story with the mistake and without it.
	planted := func(mistake string, caughtBy check.Check, summary string, story func(mistaken bool) history.History) {
		eachRun(mistake, func(name string) {
			It(name+" is caught by "+caughtBy.Name, func() { Expect(story(true)).To(Break(caughtBy, summary)) })
			It(name+", once corrected, holds", func() { Expect(story(false)).To(Uphold(append(everyRecordCheck, caughtBy)...)) })
		})
	}

	planted("acks=1 with a zombie leader", check.NoLoss, `^\d+ of \d+ acknowledged records are missing`, func(mistaken bool) history.History {
		topic, producer := k.CreateTopic(harness.Topic{}), workload.Producer{}
		if mistaken {
			producer.Acks = workload.AcksLeader
		}
		load := k.Load(topic, producer)
		load.AwaitMoreAcks(20)
		zombie := k.Inject(chaos.Isolate(chaos.LeaderOf(topic, 0)).Traffic(chaos.Controller, chaos.Replication))
		Eventually(k.PollLeader(topic, 0)).ShouldNot(Equal(zombie.Node()))
		zombie.Heal()
		k.AwaitHealthy()
		load.AwaitMoreAcks(20)
		h := load.Finish()
		if mistaken {
			Expect(check.Run(h, check.NoLoss)[0].Hint).To(Equal("these records were sent with acks=1"))
			Expect(h).To(Break(check.ConsistentOffsets, "held two records"))
		}
		return h
	})

	planted("a retry without idempotence after a lost reply", check.NoDuplicates, `more than once`, func(mistaken bool) history.History {
		topic := k.CreateTopic(harness.Topic{})
		load := k.Load(topic, workload.Producer{NoIdempotence: mistaken})
		load.AwaitMoreAcks(20)
		k.Inject(chaos.Drop(wire.Produce).At(chaos.Reply).Topic(topic).Times(1)).AwaitHits(1)
		load.AwaitMoreAcks(20)
		return load.Finish()
	})

	planted("an application that resends after a timeout", check.NoDuplicates, `^1 of \d+ records`, func(mistaken bool) history.History {
		topic, client := k.CreateTopic(harness.Topic{}), specs.Client(k, kgo.ProduceRequestTimeout(specs.Patience))
		// The timeout is the test's to call, so that a slow machine cannot fire it.
		timeout := make(chan struct{})
		load := k.Produce(topic, func(ctx context.Context, key, value []byte) error {
			answers := make(chan error, 2)
			for send := true; ; send = mistaken {
				if send {
					client.Produce(ctx, &kgo.Record{Topic: topic.Name, Key: key, Value: value}, func(_ *kgo.Record, err error) { answers <- err })
				}
				select {
				case err := <-answers:
					return err
				case <-timeout:
				}
			}
		})
		load.AwaitMoreAcks(20)
		slow := k.Inject(chaos.Hold(wire.Produce).At(chaos.Reply).Topic(topic))
		slow.AwaitHits(1)
		timeout <- struct{}{}
		slow.Heal()
		load.AwaitMoreAcks(20)
		return load.Finish()
	})

	planted("committing before processing", check.AllConsumed, `never processed by group`, func(mistaken bool) history.History {
		topic := k.CreateTopic(harness.Topic{})
		var crash atomic.Bool
		load := k.Load(topic, workload.Producer{}, workload.Consumer{Consume: func(ctx context.Context, seen workload.Sink) error {
			client, err := kgo.NewClient(kgo.SeedBrokers(k.Bootstrap()...), kgo.ConsumerGroup(topic.Name), kgo.ConsumeTopics(topic.Name),
				kgo.DisableAutoCommit(), kgo.FetchMaxWait(100*time.Millisecond))
			if err != nil {
				return err
			}
			defer client.Close()
			commit := func(records []*kgo.Record) {
				if len(records) > 0 && client.CommitRecords(ctx, records...) == nil {
					seen.Committed(history.Position{Offset: records[len(records)-1].Offset + 1})
				}
			}
			for ctx.Err() == nil {
				records := client.PollFetches(ctx).Records()
				if mistaken {
					commit(records)
				}
				if len(records) > 0 && crash.Swap(false) {
					return errors.New("the service crashed")
				}
				for _, record := range records {
					seen.ProcessedAt(recordOf(record), history.Position{Offset: record.Offset})
				}
				commit(records)
			}
			return nil
		}})
		load.AwaitMoreProcessed(20)
		crash.Store(true)
		Eventually(crash.Load).Should(BeFalse())
		load.AwaitMoreProcessed(20)
		return load.Finish()
	})

	planted("reading uncommitted records", check.AtomicTransactions, `aborted records of \S+ reached a consumer`, func(mistaken bool) history.History {
		in, out := k.CreateTopic(harness.Topic{}), k.CreateTopic(harness.Topic{})
		load := k.Load(in, workload.Producer{}, workload.Transform{To: out.Name, AbortEvery: 2, Consumers: []workload.Consumer{{ReadUncommitted: mistaken}}})
		Eventually(func() []harness.Record { return k.Read(out) }).Should(ContainElement(HaveField("Transaction", harness.Aborted)))
		h := load.Finish()
		Expect(h).To(Uphold(check.ExactlyOnce))
		return h
	})

	planted("an unclean election", check.NoLoss, `acknowledged records are missing`, func(mistaken bool) history.History {
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2}}, MinISR: 1})
		load := k.Load(topic, workload.Producer{})
		load.AwaitMoreAcks(20)
		loseOnlyReplica(k, topic, mistaken, func() { load.AwaitMoreAcks(20) })
		return load.Finish()
	})

	cluster := func() *kafkatest.Cluster { return k }
	Context("in an outside program:", func() { outsideMistakes(cluster) })
	Context("in a transform:", func() { transformMistakes(cluster) })
})

// loseOnlyReplica cuts off node 1 while it is the only replica in sync of partition 0, and then heals the cluster.
func loseOnlyReplica(k *kafkatest.Cluster, topic harness.Topic, electUnclean bool, awaitAcks func()) {
	behind := k.Inject(chaos.CutLink(chaos.Node(2), chaos.Node(1)).Traffic(chaos.Replication))
	Eventually(func() []int { return k.State().Topic(topic.Name)[0].ISR }).Should(Equal([]int{1}))
	awaitAcks()
	gone := k.Inject(chaos.Isolate(chaos.Node(1)))
	Eventually(func() int { return k.State().Topic(topic.Name)[0].Leader }).Should(Equal(harness.NoLeader))
	if electUnclean {
		k.Inject(chaos.ElectUnclean(topic, 0))
	}
	gone.Heal()
	behind.Heal()
	k.AwaitHealthy()
	awaitAcks()
}
