package load

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

const (
	// drainPoll is how often the end of a load looks at what it waits for.
	drainPoll = 5 * time.Millisecond
	// outagePatience is how long it waits for a cluster that cannot serve. That is enough for an election.
	outagePatience = 5 * time.Second
	// pastPatience is how long it waits for records that their group has already committed past.
	pastPatience = 2 * time.Second
)

// Finish stops the producers, lets the transforms and consumers catch up, and reads the topics
// to their ends. It heals nothing. It may be repeated.
func (l *Load) Finish(ctx context.Context) {
	l.finish.Do(func() {
		ctx, cancel := await.Either(ctx, l.alive)
		defer cancel()
		l.StopProducing()
		for _, p := range l.producers {
			l.drainProducer(ctx, p)
		}
		l.source.settle(l.read(ctx, l.source, l.origin.entries))
		for _, t := range l.transforms {
			l.drainTransform(ctx, t)
		}
		for _, g := range l.groups {
			l.drainGroup(ctx, g)
		}
		l.Abandon()
	})
}

// patience outlasts the timeouts that clients have by default, such as a group's session of 45 seconds.
func (l *Load) patience() time.Duration { return l.stage.Cluster.Config().Timeout }

// StopProducing begins no more sends.
func (l *Load) StopProducing() {
	for _, p := range l.producers {
		p.crew.dismiss()
	}
}

// drain waits until nothing is left, or that has stopped falling. It reports
// whether it ran out of patience although the cluster could serve all that time.
func (l *Load) drain(ctx context.Context, measure Measure, left func() (count int, patience time.Duration)) (stuck bool) {
	least, progressed := math.MaxInt, time.Now()
	served, obstructed := progressed, progressed
	for {
		count, patience := left()
		now := time.Now()
		if count < least {
			least, progressed = count, now
		}
		if l.Obstacle(measure) == "" {
			served = now
		} else {
			obstructed = now
		}
		switch idle := now.Sub(progressed); {
		case count == 0:
			return false
		case min(idle, now.Sub(obstructed)) > patience:
			return true
		// The last bound ends the wait on a cluster that comes and goes.
		case min(idle, now.Sub(served)) > outagePatience, idle > patience+l.stage.Cluster.Config().Timeout, !pause(ctx, drainPoll):
			return false
		}
	}
}

func (l *Load) drainProducer(ctx context.Context, p *producer) {
	stuck := l.drain(ctx, Acks, func() (int, time.Duration) {
		return int(p.crew.running.Load()) + len(p.underWay), cmp.Or(p.spec.Patience, l.patience())
	})
	if stuck {
		l.source.hang(func(lane int) bool { return lane >= p.firstLane && lane <= p.lastLane })
	}
}

// read waits for open transactions to end, since their records are neither there nor missing yet.
func (l *Load) read(ctx context.Context, of *ledger, entries func([]harness.Record) []history.Entry) (log history.Log) {
	of.beginReading()
	var contents harness.Contents
	err := control.ViewOf(l.stage.Cluster).Await(ctx, "the transactions in "+of.name+" to end", func(ctx context.Context) (err error) {
		if contents, err = l.stage.Cluster.Read(ctx, of.name); err != nil {
			return await.Final(err)
		}
		if i := slices.IndexFunc(contents.Records, func(r harness.Record) bool { return r.Transaction == harness.Open }); i >= 0 {
			return fmt.Errorf("one is open at %s/%d offset %d", of.name, contents.Records[i].Partition, contents.Records[i].Offset)
		}
		return nil
	})
	log.Entries = entries(contents.Records)
	log.Foreign = len(contents.Records) - len(log.Entries)
	switch {
	case err != nil:
		log.Obstacle = err.Error()
		return log
	case contents.Trimmed:
		log.Obstacle = "retention or a deletion has removed the start of the topic"
	case of == l.source && strings.Contains(l.topic.Settings["cleanup.policy"], "compact") && hasGaps(contents.Records):
		log.Obstacle = "compaction may have removed records"
	default:
		log.Complete = true
	}
	of.noteID(l.alive, contents.TopicID)
	return log
}

func hasGaps(records []harness.Record) bool {
	next := map[int]int64{}
	for _, record := range records {
		if record.Offset != next[record.Partition] {
			return true
		}
		next[record.Partition]++
	}
	return false
}

// owed returns the entries of the final read that consumers get, by id.
func owed(of *ledger) map[int]history.Position {
	positions := map[int]history.Position{}
	of.read(func(t *history.Topic) {
		for _, entry := range t.Log.Entries {
			if !entry.Aborted {
				positions[entry.ID] = entry.Position
			}
		}
	})
	return positions
}

func (l *Load) drainTransform(ctx context.Context, t *transform) {
	entries := func(records []harness.Record) []history.Entry { return entriesOf(records, l.origin.identify, nil) }
	waiting := owed(l.source)
	l.drain(ctx, Deliveries, func() (int, time.Duration) {
		bounded, cancel := context.WithTimeout(ctx, outagePatience)
		defer cancel()
		contents, _ := l.stage.Cluster.Read(bounded, t.output.name) // After an error it is empty, and so no progress.
		for _, record := range contents.Records {
			if record.Transaction != harness.Open && record.Transaction != harness.Aborted {
				delete(waiting, l.origin.identify(fromLog(record)))
			}
		}
		return len(waiting), l.patience()
	})
	l.dismiss(ctx, t.crew)
	t.output.settle(l.read(ctx, t.output, entries))
}

// dismiss reports whether the crew hangs.
func (l *Load) dismiss(ctx context.Context, c *crew) (stuck bool) {
	c.dismiss()
	return l.drain(ctx, Deliveries, func() (int, time.Duration) { return int(c.running.Load()), l.patience() })
}

func (l *Load) drainGroup(ctx context.Context, g *group) {
	waiting, seen, late := owed(g.ledger), 0, false
	l.drain(ctx, Deliveries, func() (int, time.Duration) {
		passed, joined := map[int]int64{}, false
		g.ledger.read(func(t *history.Topic) {
			ours := func(number int) bool { return t.Consumers[number-1].Group == g.name }
			for i, consumer := range t.Consumers {
				joined, late = joined || ours(i+1), late || ours(i+1) && consumer.Late
			}
			for ; seen < len(t.Deliveries); seen++ {
				if d := t.Deliveries[seen]; ours(d.Consumer) {
					delete(waiting, d.ID)
				}
			}
			// The latest entries are enough, and looking at all would cost more than the wait.
			const recent = 1000
			for _, commit := range t.Commits[max(0, len(t.Commits)-recent):] {
				if ours(commit.Consumer) {
					passed[commit.Position.Partition] = commit.Position.Offset
				}
			}
			for _, d := range t.Deliveries[max(0, len(t.Deliveries)-recent):] {
				if late && d.Placed && ours(d.Consumer) {
					passed[d.Position.Partition] = max(passed[d.Position.Partition], d.Position.Offset+1)
				}
			}
		})
		if !joined && g.crew == nil {
			return 0, 0
		}
		for _, at := range waiting {
			if at.Offset >= passed[at.Partition] {
				return len(waiting), l.patience()
			}
		}
		return len(waiting), pastPatience
	})
	if g.crew != nil && l.dismiss(ctx, g.crew) {
		for number := range g.running.Range {
			g.ledger.hangConsumer(number.(int))
		}
	}
}
