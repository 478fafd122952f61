package harness

import (
	"fmt"
	"slices"
	"time"
)

// watchInterval is the precision of the timeline's entries for changes of the cluster.
const watchInterval = 250 * time.Millisecond

// watch puts the cluster's changes on the timeline, until the cluster ends.
func (c *Cluster) watch() {
	ctx := c.nodes.Alive()
	var seen map[string]string
	for {
		state, err := c.State(ctx)
		if err == nil {
			seen = noteChanges(seen, state, c.recorder.Note)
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
