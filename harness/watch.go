package harness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/timeline"
)

// watchInterval is how often the state is polled, and so the precision of changes on the timeline.
const watchInterval = 250 * time.Millisecond

// Watch calls a function with the cluster's state about four times a second, from another goroutine.
// A call in progress may still be running when stop returns.
func (c *Cluster) Watch(watcher func(State)) (stop func()) {
	c.watchers.Store(&watcher, nil)
	return func() { c.watchers.Delete(&watcher) }
}

// poll fetches the state at intervals until the cluster ends.
func (c *Cluster) poll(record func(State)) {
	ctx := c.nodes.Alive()
	for {
		if state, err := c.State(ctx); err == nil {
			record(state)
			for watcher := range c.watchers.Range {
				(*watcher.(*func(State)))(state)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchInterval):
		}
	}
}

// changeLog writes the differences between successive states to the timeline.
type changeLog struct {
	timeline *timeline.Recorder
	// seen is the last note about each subject.
	seen map[subject]string
	// nodes and partitions are the last states that were recorded as changes.
	nodes      map[int]history.NodeState
	partitions map[subject]string
}

func newChangeLog(to *timeline.Recorder) changeLog {
	return changeLog{to, map[subject]string{}, map[int]history.NodeState{}, map[subject]string{}}
}

func (l changeLog) record(state State) {
	noteChanges(l.seen, state, l.timeline.Note)
	l.recordChanges(state)
	forgetDeleted(state, l.seen, l.partitions)
}

// subject identifies a node or a partition. The zero value is the quorum. A recreated topic has new subjects.
type subject struct {
	node      int
	topic     [16]byte
	partition string
}

func subjectOf(p Partition) subject { return subject{topic: p.TopicID, partition: p.Name()} }

// forgetDeleted removes deleted partitions from the maps. It needs a healthy state, because a lagging broker may not know a topic yet.
func forgetDeleted(state State, tables ...map[subject]string) {
	if state.Health() != nil {
		return
	}
	present := map[subject]bool{}
	for _, p := range state.Partitions {
		present[subjectOf(p)] = true
	}
	for _, table := range tables {
		maps.DeleteFunc(table, func(s subject, _ string) bool { return s.partition != "" && !present[s] })
	}
}

// noteChanges notes each fact that differs from when its subject was last seen.
func noteChanges(seen map[subject]string, state State, note func(string)) {
	observe := func(about subject, fact string, usual bool) {
		if before, known := seen[about]; fact != before && (known || !usual) {
			note(fact)
		}
		seen[about] = fact
	}
	if state.HasQuorum() {
		observe(subject{}, fmt.Sprintf("node %d is the active controller, in epoch %d", state.Quorum.Leader, state.Quorum.Epoch), false)
	} else {
		observe(subject{}, "no active controller", false)
	}
	for _, n := range state.Nodes {
		if slices.Contains(state.Fenced, n.ID) {
			observe(subject{node: n.ID}, fmt.Sprintf("node %d is fenced", n.ID), false)
		} else if n.Broker && state.Source != 0 {
			observe(subject{node: n.ID}, fmt.Sprintf("node %d is unfenced", n.ID), true)
		}
	}
	for _, p := range state.Partitions {
		if !p.internal() {
			observe(subjectOf(p), p.String(), false)
		}
	}
}

func (l changeLog) recordChanges(state State) {
	for _, n := range state.Nodes {
		now := history.NodeState{
			ID: n.ID, Roles: strings.Join(kraft.Node{Broker: n.Broker, Controller: n.Controller}.Roles(), ","), Status: string(n.Status),
			Fenced: slices.Contains(state.Fenced, n.ID) || state.Source == 0 && l.nodes[n.ID].Fenced, Active: state.Quorum.Leader == n.ID,
		}
		if l.nodes[n.ID] != now {
			l.nodes[n.ID] = now
			l.timeline.Change(history.Change{Node: &now})
		}
	}
	for _, p := range state.Partitions {
		if now := fmt.Sprint(p.Leader, p.Replicas, p.ISR); !p.internal() && l.partitions[subjectOf(p)] != now {
			l.partitions[subjectOf(p)] = now
			l.timeline.Change(history.Change{Partition: &history.PartitionState{Topic: p.Topic, Number: p.Number, Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR}})
		}
	}
}
