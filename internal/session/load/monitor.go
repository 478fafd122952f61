package load

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// coordinators stands for the topics that groups and transactions need.
const coordinators = ""

// Monitor records when the cluster could not serve, so that no client is blamed for those times.
type Monitor struct {
	cluster *harness.Cluster
	stop    func()

	mu      sync.Mutex
	minISR  map[string]int
	outages []history.Outage
	// open is the index of each topic's outage that has not ended.
	open map[string]int
	// looked is when the state was last seen, and so the earliest that a new outage can have begun.
	looked time.Duration
}

// NewMonitor watches a cluster until Stop.
func NewMonitor(cluster *harness.Cluster) *Monitor {
	m := &Monitor{cluster: cluster, minISR: map[string]int{}, open: map[string]int{}, looked: cluster.Now()}
	m.stop = cluster.Watch(m.Observe)
	return m
}

// Stop ends the watching.
func (m *Monitor) Stop() { m.stop() }

// Expect makes the monitor watch a topic.
func (m *Monitor) Expect(topic harness.Topic) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.minISR[topic.Name] = max(m.minISR[topic.Name], topic.MinISR)
}

// Outages returns those so far, in order of Begin.
func (m *Monitor) Outages() []history.Outage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.outages)
}

// Obstacle says why one of some topics cannot be served now. It is empty if all can.
func (m *Monitor) Obstacle(topics ...string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, topic := range topics {
		if i, open := m.open[topic]; open {
			return m.outages[i].Reason
		}
	}
	return ""
}

// Observe takes note of a state that has just been seen.
func (m *Monitor) Observe(state harness.State) {
	impeded := control.ViewOf(m.cluster).Impediments()
	if m.cluster.Config().Security.ACLs {
		for _, fault := range control.ViewOf(m.cluster).Timeline().Faults() {
			if fault.End == 0 && strings.HasPrefix(fault.Spelling, "revoke-acl") {
				impeded.Rules = append(impeded.Rules, tap.Obstacle{Name: fault.Spelling})
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.cluster.Now()
	note := func(topic, reason string) {
		if i, open := m.open[topic]; open && reason == "" {
			m.outages[i].End = now
			delete(m.open, topic)
		} else if !open && reason != "" {
			m.open[topic], m.outages = len(m.outages), append(m.outages, history.Outage{Topic: topic, Begin: m.looked, Reason: reason})
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(m.minISR)) {
		note(topic, obstacle(state, impeded, state.Topic(topic), m.minISR[topic]))
	}
	internal := slices.DeleteFunc(slices.Clone(state.Partitions), func(p harness.Partition) bool { return !strings.HasPrefix(p.Topic, "__") })
	if len(internal) > 0 || state.Source == 0 {
		note(coordinators, obstacle(state, impeded, internal, min(len(state.Nodes), 2)))
	}
	m.looked = now
}

// obstacle says why even a faultless client might get no answer. It is empty if one would.
func obstacle(state harness.State, impeded control.Impediments, partitions []harness.Partition, minISR int) string {
	if len(partitions) == 0 {
		return "no broker that answers knows the topic"
	}
	for _, p := range partitions {
		stuck := slices.DeleteFunc(slices.Clone(p.ISR), func(id int) bool {
			replica, _ := state.Node(id)
			return replica.Answers() && (id == p.Leader || !slices.Contains(impeded.Severed, [2]int{id, p.Leader}))
		})
		switch needed := min(minISR, len(p.Replicas)); {
		case p.Leader == harness.NoLeader:
			return p.String()
		case len(stuck) > 0:
			return fmt.Sprintf("%s, of which %s cannot take writes", p, errmsg.Nodes(stuck))
		case len(p.ISR) < needed:
			return fmt.Sprintf("%s, and it needs %d", p, needed)
		case slices.Contains(impeded.Unreachable, p.Leader):
			return fmt.Sprintf("a fault keeps clients from node %d, which leads %s", p.Leader, p.Name())
		}
	}
	if impeded.Slowed {
		return "a fault slows the network"
	}
	if len(impeded.Rules) > 0 {
		return fmt.Sprintf("%q is in force", impeded.Rules[0].Name)
	}
	return ""
}
