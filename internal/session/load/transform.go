package load

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

// transactionHeader has the number of the transaction that wrote a record.
const transactionHeader = "kraftchaos-transaction"

// transactionTimeout frees readers soon from a transaction whose producer is gone.
const transactionTimeout = 10 * time.Second

// transform drives one workload.Transform.
type transform struct {
	spec   workload.Transform
	origin origin
	output *ledger
	crew   *crew
}

func (l *Load) transform(output *ledger, spec workload.Transform) error {
	t := &transform{spec: spec, origin: l.origin, output: output, crew: newCrew(l.alive)}
	l.transforms = append(l.transforms, t)
	l.stage.Monitor.Expect(harness.Topic{Name: spec.To})
	run := spec.Run
	if run == nil {
		group := cmp.Or(spec.Group, uniqueName("transform"))
		options, err := l.clientOptions("transform", append(l.groupTimers(),
			kgo.TransactionalID(group), kgo.TransactionTimeout(transactionTimeout), kgo.ConsumerGroup(group), kgo.ConsumeTopics(l.topic.Name),
			kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		), spec.Options)
		if err != nil {
			return err
		}
		run = func(ctx context.Context) error { return t.run(ctx, options) }
	}
	l.supervise(t.crew, "the transform into "+spec.To, l.source, spec.Run == nil, run)
	for _, consumer := range spec.Consumers {
		if err := l.consume(output, consumer); err != nil {
			return err
		}
	}
	return nil
}

func (t *transform) run(ctx context.Context, options []kgo.Opt) error {
	ending, cancel := lingering(ctx)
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
	var ids []int
	var outputs []workload.Record
	for _, record := range records {
		if input := fromKafka(record); t.origin.identify(input) != 0 {
			ids, outputs = append(ids, t.origin.identify(input)), append(outputs, input)
		}
	}
	number := t.output.beginTransaction(ids)
	written := kgo.AbortingFirstErrPromise(session.Client())
	for _, output := range outputs {
		record := toKafka(t.spec.To, output)
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: transactionHeader, Value: []byte(strconv.Itoa(number))})
		session.Produce(ctx, record, written.Promise())
	}
	wanted := written.Err() == nil && (t.spec.AbortEvery == 0 || number%t.spec.AbortEvery != 0)
	committed, err := session.End(ctx, kgo.TransactionEndTry(wanted))
	switch {
	case err != nil && wanted:
		t.output.endTransaction(number, history.Unknown)
	case committed:
		t.output.endTransaction(number, history.Acknowledged)
	default:
		t.output.endTransaction(number, history.Rejected)
	}
	return err
}
