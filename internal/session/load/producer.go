package load

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

const (
	defaultRate        = 200
	defaultConcurrency = 100
)

// producer drives one workload.Producer.
type producer struct {
	spec   workload.Producer
	labels *labels
	crew   *crew
	turns  *rate.Limiter
	// Its sends have the Producer numbers from firstLane to lastLane.
	firstLane, lastLane int
	// underWay has an element for each asynchronous send that has not returned.
	underWay chan struct{}
}

func (l *Load) produce(spec workload.Producer, labels *labels) error {
	perSecond := cmp.Or(spec.Rate, defaultRate)
	p := &producer{
		spec: spec, labels: labels, crew: newCrew(l.alive), firstLane: len(labels.lanes) + 1,
		// Timers are too coarse for high rates, so a late turn may catch up on 10 ms.
		turns: rate.NewLimiter(rate.Limit(perSecond), max(perSecond/100, 1)),
	}
	l.producers = append(l.producers, p)
	lane := func() int {
		labels.lanes = append(labels.lanes, spec)
		p.lastLane = len(labels.lanes)
		return p.lastLane
	}
	if spec.Publish != nil {
		for range max(spec.Concurrency, 1) {
			own := lane()
			p.crew.start(func() { p.publishAll(l.alive, own) })
		}
		return nil
	}
	send, own := spec.Send, lane()
	if send == nil {
		var err error
		if send, err = l.builtInProducer(spec); err != nil {
			return err
		}
	}
	p.underWay = make(chan struct{}, cmp.Or(spec.Concurrency, defaultConcurrency))
	p.crew.start(func() { p.sendAll(l.alive, own, send) })
	return nil
}

func (p *producer) publishAll(ctx context.Context, lane int) {
	for p.turns.Wait(p.crew.working) == nil {
		if id := p.labels.ledger.beginSend(lane); id != 0 {
			record := p.labels.build(id, p.spec)
			p.end(ctx, id, nil, p.spec.Publish(ctx, record.Key, record.Value))
		}
	}
}

func (p *producer) sendAll(ctx context.Context, lane int, send workload.Send) {
	for p.turns.Wait(p.crew.working) == nil {
		select {
		case <-p.crew.working.Done():
			return
		case p.underWay <- struct{}{}:
		}
		id := p.labels.ledger.beginSend(lane)
		if id == 0 {
			return
		}
		var once sync.Once
		send(ctx, p.labels.build(id, p.spec), func(at *history.Position, err error) {
			once.Do(func() {
				p.end(ctx, id, at, err)
				<-p.underWay
			})
		})
	}
}

func (p *producer) end(ctx context.Context, id int, at *history.Position, err error) {
	switch {
	case err == nil:
		p.labels.ledger.endSend(id, history.Acknowledged, at, "")
	case ctx.Err() != nil: // The load gave up on it, so it has not returned of its own accord.
	case slices.ContainsFunc(definite, func(target error) bool { return errors.Is(err, target) }):
		p.labels.ledger.endSend(id, history.Rejected, nil, err.Error())
	default:
		p.labels.ledger.endSend(id, history.Unknown, nil, err.Error())
	}
}

// definite are the errors that no attempt to send the same record could have escaped.
// NOT_ENOUGH_REPLICAS, say, is not among them: an earlier attempt may have been written.
var definite = []error{
	workload.ErrRejected,
	kerr.MessageTooLarge,
	kerr.RecordListTooLarge,
	kerr.InvalidRecord,
	kerr.InvalidRequiredAcks,
	kerr.InvalidTopicException,
}

func (l *Load) builtInProducer(spec workload.Producer) (workload.Send, error) {
	own := map[workload.Acks][]kgo.Opt{
		workload.AcksLeader: {kgo.RequiredAcks(kgo.LeaderAck())},
		workload.AcksNone:   {kgo.RequiredAcks(kgo.NoAck())},
	}[spec.Acks]
	if len(own) > 0 || spec.NoIdempotence {
		own = append(own, kgo.DisableIdempotentWrite())
	}
	options, err := l.clientOptions("producer", own, spec.Options)
	if err != nil {
		return nil, err
	}
	var client *kgo.Client
	var incarnation context.Context
	return func(ctx context.Context, record workload.Record, done func(*history.Position, error)) {
		// franz-go refuses a topic that was created again, so that one gets a new client.
		if client == nil || incarnation.Err() != nil {
			incarnation = l.source.incarnation()
			opened, err := kgo.NewClient(options...)
			if err != nil {
				done(nil, err)
				return
			}
			client = opened
			context.AfterFunc(incarnation, opened.Close)
		}
		client.Produce(ctx, toKafka(l.topic.Name, record), func(sent *kgo.Record, err error) {
			if spec.Acks == workload.AcksNone {
				done(nil, err)
			} else {
				done(new(positionOf(sent)), err)
			}
		})
	}, nil
}
