package load

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

// transactionTimeout frees readers soon from a transaction whose producer is gone.
const transactionTimeout = 10 * time.Second

// transform drives one workload.Transform.
type transform struct {
	spec       workload.Transform
	identifier identifier
	output     *recorder
	workers    *workers
	// begun counts the built-in loop's transactions.
	begun int
}

func (l *Load) transform(output *recorder, spec workload.Transform) error {
	t := &transform{spec: spec, identifier: l.identifier, output: output, workers: newWorkers(l.alive)}
	l.transforms = append(l.transforms, t)
	l.env.Monitor.Expect(harness.Topic{Name: spec.To})
	run, self := spec.Run, history.Producer{Name: "your transform"}
	if run == nil {
		group := cmp.Or(spec.Group, uniqueName("transform"))
		options, id, err := l.clientOptions("transform", append(slices.Concat(l.groupTimers(), l.writeOptions(spec.To, 0)),
			kgo.TransactionalID(group), kgo.TransactionTimeout(transactionTimeout), kgo.ConsumerGroup(group), kgo.ConsumeTopics(l.topic.Name),
			kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		), spec.Options)
		if err != nil {
			return err
		}
		run = func(ctx context.Context) error { return t.run(ctx, options) }
		self = history.Producer{Name: "the built-in transform", Client: id, BuiltIn: true}
	}
	output.addProducer(self)
	l.watchWrites(output, l.topic.Name, func(_ wire.Exchange, _ wire.Partition, records []*kgo.Record) []int { return l.identifyAll(records) }, nil)
	l.supervise(t.workers, "the transform into "+spec.To, l.source, spec.Run == nil, run)
	for _, consumer := range spec.Consumers {
		if err := l.consume(output, consumer); err != nil {
			return err
		}
	}
	return nil
}

func (t *transform) run(ctx context.Context, options []kgo.Opt) error {
	ending, cancel := withGrace(ctx)
	defer cancel()
	session, err := kgo.NewGroupTransactSession(append(slices.Clone(options), kgo.WithContext(ending))...)
	if err != nil {
		return err
	}
	defer session.Close()
	for ctx.Err() == nil && err == nil {
		if records := session.PollRecords(ctx, pollRecords).Records(); len(records) > 0 {
			err = t.copy(ending, session, records)
		}
	}
	return err
}

func (t *transform) copy(ctx context.Context, session *kgo.GroupTransactSession, records []*kgo.Record) error {
	if err := session.Begin(); err != nil {
		return err
	}
	written := kgo.AbortingFirstErrPromise(session.Client())
	for _, record := range records {
		if input := fromKafka(record); t.identifier.identify(input) != 0 {
			session.Produce(ctx, toKafka(t.spec.To, input), written.Promise())
		}
	}
	t.begun++
	commit := written.Err() == nil && (t.spec.AbortEvery == 0 || t.begun%t.spec.AbortEvery != 0)
	_, err := session.End(ctx, kgo.TransactionEndTry(commit))
	return err
}

// committed returns, by partition, the offset in the input that its transactions have committed.
func (t *transform) committed() map[int]int64 {
	offsets := map[int]int64{}
	t.output.read(func(topic *history.Topic) {
		for _, commit := range topic.InputCommits {
			offsets[commit.Position.Partition] = commit.Position.Offset
		}
	})
	return offsets
}
