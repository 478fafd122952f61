package load

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

// group is the consumers of one group on one topic.
type group struct {
	name     string
	recorder *recorder
	workers  *workers
	// running holds the numbers of the consumers that have not returned.
	running sync.Map
}

func (l *Load) consume(of *recorder, spec workload.Consumer) error {
	g := &group{name: spec.Group, recorder: of, workers: newWorkers(l.alive)}
	l.groups = append(l.groups, g)
	for range max(spec.Members, 1) {
		run, client := spec.Consume, ""
		if run == nil {
			var err error
			if run, client, err = l.builtInConsumer(of.name, spec); err != nil {
				return err
			}
		}
		l.supervise(g.workers, "a member of group "+spec.Group, of, spec.Consume == nil, func(ctx context.Context) error {
			number := of.addConsumer(history.Consumer{Group: spec.Group, Shared: spec.Protocol == workload.Share, Client: client, BuiltIn: spec.Consume == nil})
			g.running.Store(number, nil)
			defer g.running.Delete(number)
			return run(ctx, sink{of, l.identifier, number})
		})
	}
	return nil
}

// sink records what one consumer does.
type sink struct {
	recorder   *recorder
	identifier identifier
	consumer   int
}

func (s sink) Processed(record workload.Record) {
	id := s.identifier.identify(record)
	if fromWire, ok := s.identifier.(*wireSends); ok && id == 0 {
		id = fromWire.matchByOrder(record, s.consumer)
	}
	s.recorder.deliver(history.Delivery{ID: id, Consumer: s.consumer})
}

func (s sink) ProcessedAt(record workload.Record, at history.Position) {
	s.recorder.deliver(history.Delivery{ID: s.identifier.identify(record), Consumer: s.consumer, Position: at, Placed: true})
}

func (s sink) Committed(next history.Position) { s.recorder.commit(s.consumer, next) }

// pollRecords bounds the work between two commits.
const pollRecords = 500

func (l *Load) builtInConsumer(topic string, spec workload.Consumer) (_ workload.Consume, id string, _ error) {
	own := []kgo.Opt{kgo.ConsumeTopics(topic), kgo.ShareGroup(spec.Group)}
	if spec.Protocol != workload.Share {
		isolation := kgo.ReadCommitted()
		if spec.ReadUncommitted {
			isolation = kgo.ReadUncommitted()
		}
		own = append(l.groupTimers(), kgo.ConsumeTopics(topic), kgo.ConsumerGroup(spec.Group), kgo.FetchIsolationLevel(isolation),
			kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll())
	}
	if spec.Protocol == workload.NextGeneration {
		own = append(own, kgo.ServerSideBalancer())
	}
	options, id, err := l.clientOptions("consumer", own, spec.Options)
	return func(ctx context.Context, seen workload.Sink) error {
		leaving, cancel := withGrace(ctx)
		defer cancel()
		client, err := kgo.NewClient(append(slices.Clone(options), kgo.WithContext(leaving))...)
		if err != nil {
			return err
		}
		defer client.CloseAllowingRebalance()
		for ctx.Err() == nil {
			records := client.PollRecords(ctx, pollRecords).Records()
			next := map[int]int64{}
			for _, record := range records {
				seen.ProcessedAt(fromKafka(record), positionOf(record))
				next[int(record.Partition)] = record.Offset + 1
			}
			// A share group's next poll accepts the records. After a failed commit a later one covers them, or they come again.
			if spec.Protocol != workload.Share && len(records) > 0 && client.CommitRecords(leaving, records...) == nil {
				for partition, offset := range next {
					seen.Committed(history.Position{Partition: partition, Offset: offset})
				}
			}
			client.AllowRebalance()
		}
		return nil
	}, id, err
}
