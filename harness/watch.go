package harness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/kraft"
)

// watchInterval is the precision of the timeline's entries for changes of the cluster.
const watchInterval = 250 * time.Millisecond

// Watch calls a function with the cluster's state about four times a second, from another goroutine.
// A call that is under way may outlast stop.
func (c *Cluster) Watch(watcher func(State)) (stop func()) {
	c.watchers.Store(&watcher, nil)
	return func() { c.watchers.Delete(&watcher) }
}

// watch puts the cluster's changes on the timeline, until the cluster ends.
func (c *Cluster) watch() {
	ctx := c.nodes.Alive()
	var seen map[string]string
	last := lastStates{map[int]history.NodeState{}, map[string]string{}}
	for {
		state, err := c.State(ctx)
		if err == nil {
			if c.leased == nil { // Otherwise the owner keeps the timeline.
				seen = noteChanges(seen, state, c.recorder.Note)
				last.update(state, c.recorder.Change)
			}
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

// noteChanges notes each fact that differs from when its subject was last seen, and returns
// the facts by subject. Nil stands for a healthy cluster with no topics.
func noteChanges(seen map[string]string, state State, note func(string)) map[string]string {
	if seen == nil {
		seen = map[string]string{}
	}
	observe := func(subject, fact string, usual bool) {
		if before, known := seen[subject]; fact != before && (known || !usual) {
			note(fact)
		}
		seen[subject] = fact
	}
	if state.HasQuorum() {
		observe("quorum", fmt.Sprintf("node %d is the active controller, in epoch %d", state.Quorum.Leader, state.Quorum.Epoch), false)
	} else {
		observe("quorum", "no active controller", false)
	}
	for _, n := range state.Nodes {
		if subject := fmt.Sprintf("node %d", n.ID); slices.Contains(state.Fenced, n.ID) {
			observe(subject, subject+" is fenced", false)
		} else if n.Broker && state.Source != 0 {
			observe(subject, subject+" is unfenced", true)
		}
	}
	for _, p := range state.Partitions {
		if !p.internal() {
			observe(p.Name(), p.String(), false)
		}
	}
	return seen
}

// lastStates is what was last recorded of each node and partition.
type lastStates struct {
	nodes      map[int]history.NodeState
	partitions map[string]string
}

func (l lastStates) update(state State, record func(history.Change)) {
	for _, n := range state.Nodes {
		now := history.NodeState{
			ID: n.ID, Roles: strings.Join(kraft.Node{Broker: n.Broker, Controller: n.Controller}.Roles(), ","), Status: string(n.Status),
			Fenced: slices.Contains(state.Fenced, n.ID) || state.Source == 0 && l.nodes[n.ID].Fenced, Active: state.Quorum.Leader == n.ID,
		}
		if l.nodes[n.ID] != now {
			l.nodes[n.ID] = now
			record(history.Change{Node: &now})
		}
	}
	for _, p := range state.Partitions {
		if now := fmt.Sprint(p.Leader, p.Replicas, p.ISR); !p.internal() && l.partitions[p.Name()] != now {
			l.partitions[p.Name()] = now
			record(history.Change{Partition: &history.PartitionState{Topic: p.Topic, Number: p.Number, Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR}})
		}
	}
}
