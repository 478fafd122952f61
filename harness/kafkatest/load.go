package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/advice"
	"github.com/kraftchaos/kraftchaos/internal/control"
)

// drainLimit is how long Finish waits for sends that are under way. Any that takes longer counts as unknown.
const drainLimit = 5 * time.Second

// Load is a producer that runs in the background.
type Load struct {
	k        *Cluster
	topic    harness.Topic
	topicID  [16]byte
	start    time.Duration
	producer *workload.Producer
}

// Produce calls publish with uniquely numbered records, one at a time and up to 200 a
// second, until Finish. publish must write to topic.
func (k *Cluster) Produce(topic harness.Topic, publish workload.Publish) *Load {
	k.t.Helper()
	return k.ProduceAt(topic, publish, workload.Pace{})
}

// ProduceAt is Produce at another pace.
func (k *Cluster) ProduceAt(topic harness.Topic, publish workload.Publish, pace workload.Pace) *Load {
	k.t.Helper()
	partitions := k.State().Topic(topic.Name)
	if len(partitions) == 0 {
		k.must(fmt.Errorf("%w: no broker that answers knows topic %q; pass the topic that CreateTopic returned", harness.ErrInvalid, topic.Name))
	}
	recorder := k.cluster.Recorder()
	load := &Load{k: k, topic: topic, topicID: partitions[0].TopicID, start: recorder.Now()}
	recorder.Note("load started; " + partitions[0].String())
	var err error
	if load.producer, err = workload.Produce(recorder, publish, pace); err != nil {
		k.must(fmt.Errorf("%w: %w", harness.ErrInvalid, err))
	}
	k.loads = append(k.loads, load)
	// Clean-ups run in reverse, so this one comes before that of the user's client.
	k.t.Cleanup(load.abandon)
	return load
}

func (l *Load) abandon() {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	l.producer.Finish(now)
}

// AwaitMoreAcks returns once n sends that began after this call are acknowledged. If that takes
// longer than Config.Timeout, the promise is broken if the cluster could have served, and otherwise inconclusive.
func (l *Load) AwaitMoreAcks(n int) {
	k := l.k
	k.t.Helper()
	ctx, cancel := control.Of(k.cluster).Bound(k.Context())
	defer cancel()
	err := l.producer.AwaitMoreAcks(ctx, n)
	if err == nil {
		return
	}
	k.must(context.Cause(k.Context()))
	if !errors.Is(err, context.DeadlineExceeded) {
		k.must(fmt.Errorf("%w: %w", harness.ErrInvalid, err))
	}
	verdict := check.Verdict{
		Name:    "progress",
		Promise: "while the cluster can serve, sends are acknowledged",
		Finding: check.Finding{Status: check.Broken, Summary: err.Error()},
	}
	if obstacle := l.obstacle(k.State()); obstacle != "" {
		verdict.Status, verdict.Details = check.Inconclusive, []check.Detail{{Label: "because", Text: obstacle}}
	}
	k.fail(report.Text(l.history(), []check.Verdict{verdict}))
}

// obstacle says why even a faultless client might get no acknowledgement. It is empty if one would.
func (l *Load) obstacle(state harness.State) string {
	nodes, partitions := control.Of(l.k.cluster), state.Topic(l.topic.Name)
	if len(partitions) == 0 {
		return "no broker that answers knows the topic"
	}
	for _, p := range partitions {
		stuck := slices.DeleteFunc(slices.Clone(p.ISR), func(id int) bool {
			replica, _ := state.Node(id)
			return replica.Answers() && !nodes.Severed(id, p.Leader)
		})
		switch {
		case p.Leader == harness.NoLeader:
			return p.String()
		case len(stuck) > 0:
			return fmt.Sprintf("%s, of which %s cannot take writes", p, advice.Nodes(stuck))
		case len(p.ISR) < l.topic.MinISR:
			return fmt.Sprintf("%s, and it needs %d", p, l.topic.MinISR)
		case !nodes.Reachable(p.Leader):
			return fmt.Sprintf("a fault keeps clients from node %d, which leads %s", p.Leader, p.Name())
		}
	}
	if nodes.Slowed() {
		return "a fault slows the network, and may be all that held the sends up"
	}
	return ""
}

func (l *Load) history() history.History {
	recorder := l.k.cluster.Recorder()
	return history.History{Topic: l.topic.Name, Start: l.start, Sends: l.producer.Sends(), Faults: recorder.Faults(), Events: recorder.Events()}
}

// Finish stops the load, reads the topic to its end, and returns the history. It heals nothing: if
// a fault keeps the topic from being read within Config.Timeout, the checks are inconclusive.
func (l *Load) Finish() history.History {
	k := l.k
	k.t.Helper()
	draining, cancel := context.WithTimeout(k.Context(), drainLimit)
	defer cancel()
	l.producer.Finish(draining)
	for _, fault := range k.faults {
		k.must(fault.active.CheckTraffic())
	}
	log := l.read()
	k.must(context.Cause(k.Context()))
	h := l.history()
	h.Log = log
	return h
}

func (l *Load) read() (log history.Log) {
	contents, err := l.k.cluster.Read(l.k.Context(), l.topic.Name)
	switch {
	case err != nil:
		log.Obstacle = err.Error()
	case contents.TopicID != l.topicID:
		log.Obstacle = "the topic was deleted and created again during the load; start another load after that"
	case contents.Trimmed:
		log.Obstacle = "retention or a deletion has removed the start of the topic"
	default:
		log.Complete = true
	}
	for _, record := range contents.Records {
		if id, ours := l.producer.Identify(record.Key, record.Value); ours {
			log.Entries = append(log.Entries, history.Entry{ID: id, Partition: record.Partition, Offset: record.Offset})
		} else {
			log.Foreign++
		}
	}
	return log
}

// Verify fails the test unless every check holds. An inconclusive one fails it too, and says so.
func (k *Cluster) Verify(h history.History, checks ...check.Check) {
	k.t.Helper()
	verdicts := check.Run(h, checks...)
	text := report.Text(h, verdicts)
	if check.Worst(verdicts) != check.Held {
		k.fail(text)
	}
	k.t.Log(text)
}
