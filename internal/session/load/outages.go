package load

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/checks"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// blockage is who cannot be served. topic is empty for the coordinators.
type blockage struct {
	topic     string
	partition int
	client    string
	api       wire.API
}

// blockages says, for one moment, why even a correct client might get no answer.
// minISR has the topics to look at, and denials are the faults in force that make brokers refuse requests.
func blockages(state harness.State, impeded control.Impediments, denials []history.Fault, minISR map[string]int) map[blockage]string {
	found := map[blockage]string{}
	everywhere := func(topic string) (reason string) {
		for _, denial := range denials {
			if denial.Scope.Topic == "" || denial.Scope.Topic == topic {
				reason = fmt.Sprintf("%q is in force", denial.Spelling)
			}
		}
		return reason
	}
	for topic, needed := range minISR {
		partitions := state.Topic(topic)
		whole, reasons := everywhere(topic), make([]string, len(partitions))
		for i, p := range partitions {
			reasons[i] = unavailable(state, impeded, p, needed)
		}
		if len(partitions) == 0 {
			whole = "no broker that answers knows the topic"
		} else if !slices.Contains(reasons, "") {
			whole = reasons[0]
		}
		if whole != "" {
			found[blockage{topic: topic, partition: checks.AnyPartition}] = whole
			continue
		}
		for i, p := range partitions {
			if reasons[i] != "" {
				found[blockage{topic: topic, partition: p.Number}] = reasons[i]
			}
			for _, rule := range impeded.Rules {
				if (!isRouted(rule.API) || rule.Broker == p.Leader) && rule.Only.MatchesPartition(topic, p.Number) {
					found[blockage{topic, p.Number, rule.Client, rule.API}] = fmt.Sprintf("%q is in force", rule.Name)
				}
			}
		}
	}
	reason := everywhere("")
	if state.Source == 0 {
		reason = "no broker answers"
	}
	for _, p := range state.Partitions {
		if strings.HasPrefix(p.Topic, "__") && reason == "" {
			reason = unavailable(state, impeded, p, min(len(state.Nodes), 2))
		}
	}
	if reason != "" {
		found[blockage{partition: checks.AnyPartition}] = reason
	}
	for _, rule := range impeded.Rules {
		if !isRouted(rule.API) {
			found[blockage{"", checks.AnyPartition, rule.Client, rule.API}] = fmt.Sprintf("%q is in force", rule.Name)
		}
	}
	return found
}

// isRouted reports whether requests go to a partition's leader, and so concern only the partitions that one broker leads.
func isRouted(api wire.API) bool {
	return api == wire.Produce || api == wire.Fetch || api == wire.ShareFetch
}

// unavailable says why a partition cannot take writes from any client. It is empty if it can.
func unavailable(state harness.State, impeded control.Impediments, p harness.Partition, minISR int) string {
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
	case slices.ContainsFunc(p.ISR, func(id int) bool { return slices.Contains(impeded.Slowed, [2]int{id, p.Leader}) }):
		return "a fault slows the network"
	}
	return ""
}

// outageLog turns the blockages of each moment into outages.
type outageLog struct {
	outages []history.Outage
	// open is the index of each outage that has not ended.
	open map[blockage]int
	// looked is when the cluster was last seen, and so the earliest that a new outage can have begun.
	looked time.Duration
}

func (o *outageLog) observe(now time.Duration, found map[blockage]string) {
	for key, i := range o.open {
		if found[key] == "" {
			o.outages[i].End = now
			delete(o.open, key)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(found), func(a, b blockage) int {
		return cmp.Or(cmp.Compare(b.topic, a.topic), a.partition-b.partition, cmp.Compare(a.client, b.client), cmp.Compare(a.api, b.api))
	}) {
		if _, open := o.open[key]; !open {
			outage := history.Outage{Topic: key.topic, Client: key.client, API: key.api, Begin: o.looked, Reason: found[key]}
			if key.partition != checks.AnyPartition {
				outage.Partition = &key.partition
			}
			o.open[key], o.outages = len(o.outages), append(o.outages, outage)
		}
	}
	o.looked = now
}

// obstacle returns the reason of the oldest open outage that blocks a demand.
func (o *outageLog) obstacle(demand checks.Demand) string {
	for _, i := range slices.Sorted(maps.Values(o.open)) {
		if demand.BlockedBy(o.outages[i]) {
			return o.outages[i].Reason
		}
	}
	return ""
}
