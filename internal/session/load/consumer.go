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
	name   string
	ledger *ledger
	// crew is nil for a program, which the load does not run.
	crew *crew
	// running holds the numbers of the consumers that have not returned.
	running sync.Map
}

func (l *Load) consume(of *ledger, spec workload.Consumer) error {
	g := &group{name: spec.Group, ledger: of, crew: newCrew(l.alive)}
	l.groups = append(l.groups, g)
	for range max(spec.Members, 1) {
		run := spec.Consume
		if run == nil {
			var err error
			if run, err = l.builtInConsumer(of.name, spec); err != nil {
				return err
			}
		}
		l.supervise(g.crew, "a member of group "+spec.Group, of, spec.Consume == nil, func(ctx context.Context) error {
			number := of.join(history.Consumer{Group: spec.Group, Shared: spec.Protocol == workload.Share})
			g.running.Store(number, nil)
			defer g.running.Delete(number)
			return run(ctx, sink{of, l.origin, number})
		})
	}
	return nil
}

// sink records what one consumer does.
type sink struct {
	ledger   *ledger
	origin   origin
	consumer int
}

func (s sink) Processed(record workload.Record) {
	id := s.origin.identify(record)
	if fromWire, ok := s.origin.(*wireSends); ok && id == 0 {
		id = fromWire.guess(record, s.consumer)
	}
	s.ledger.deliver(history.Delivery{ID: id, Consumer: s.consumer})
}

func (s sink) ProcessedAt(record workload.Record, at history.Position) {
	s.ledger.deliver(history.Delivery{ID: s.origin.identify(record), Consumer: s.consumer, Position: at, Placed: true})
}

func (s sink) Committed(next history.Position) { s.ledger.commit(s.consumer, next) }

// pollRecords bounds the work between two commits.
const pollRecords = 500

func (l *Load) builtInConsumer(topic string, spec workload.Consumer) (workload.Consume, error) {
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
	options, err := l.clientOptions("consumer", own, spec.Options)
	return func(ctx context.Context, seen workload.Sink) error {
		leaving, cancel := lingering(ctx)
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
			// A share group's next poll accepts the records. A commit that fails is made up for by a later one, or they come again.
			if spec.Protocol != workload.Share && len(records) > 0 && client.CommitRecords(leaving, records...) == nil {
				for partition, offset := range next {
					seen.Committed(history.Position{Partition: partition, Offset: offset})
				}
			}
			client.AllowRebalance()
		}
		return nil
	}, err
}
