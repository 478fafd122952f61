package explore

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/text/syntax"
)

// aim is what a kind of fault can be aimed at.
type aim int

const (
	atNothing aim = iota
	atNode
	atBroker
	atPartition
	atLeader
)

// kind is how one kind of fault is generated.
type kind struct {
	name   string
	weight int
	aim    aim
	// options has lists of alternatives, and one of each list is taken.
	options [][]string
	// silences marks one that can take its target out of the quorum.
	silences bool
	// needsCalm marks one that waits for the cluster to recover, which another fault could prevent.
	needsCalm  bool
	needsPeers bool
	// optIn marks one that is left out by default.
	optIn bool
}

const loseQuorum = "lose-quorum"

var (
	anyTraffic = []string{"", "", "traffic=controller,replication", "traffic=controller,replication", "traffic=controller", "traffic=replication", "traffic=client"}
	anyWay     = []string{"", "", "", "direction=in", "direction=out"}
	anyStage   = []string{"stage=request", "stage=reply"}
	anyAPI     = []string{"api=Produce", "api=Produce", "api=Fetch", "api=Metadata"}
	anyChance  = []string{"", "chance=0.2"}
)

// kinds is in a fixed order, on which the schedule of a seed depends.
var kinds = []kind{
	{name: "kill", weight: 4, aim: atNode, silences: true},
	{name: "stop", weight: 1, aim: atNode, silences: true, needsCalm: true},
	{name: "pause", weight: 3, aim: atNode, silences: true},
	{name: "restart", weight: 1, aim: atNode, silences: true, needsCalm: true, options: [][]string{{"", "by=kill"}}},
	{name: "isolate", weight: 4, aim: atNode, silences: true, options: [][]string{anyWay, anyTraffic}},
	{name: "partition", weight: 4, aim: atNode, silences: true, needsPeers: true, options: [][]string{anyWay}},
	{name: "blackhole", weight: 1, aim: atNode, silences: true, options: [][]string{anyTraffic}},
	{name: "refuse", weight: 1, aim: atNode, silences: true, options: [][]string{anyTraffic}},
	{name: "reset", weight: 1, aim: atNode, silences: true, options: [][]string{anyTraffic}},
	{name: "flap", weight: 1, aim: atNode, silences: true, options: [][]string{{"period=300ms", "period=1s"}, anyTraffic}},
	{name: "latency", weight: 1, aim: atBroker, options: [][]string{{"delay=50ms jitter=40ms", "delay=300ms", "delay=1s"}, {"traffic=client", "traffic=replication"}}},
	{name: "bandwidth", weight: 1, aim: atBroker, options: [][]string{{"rate=4KB/s", "rate=32KB/s"}, {"traffic=client", "traffic=replication"}}},
	{name: "move-leader", weight: 2, aim: atPartition, needsCalm: true, needsPeers: true},
	{name: "error", weight: 2, options: [][]string{{
		"api=Produce code=NOT_LEADER_OR_FOLLOWER", "api=Produce code=NOT_ENOUGH_REPLICAS", "api=Produce code=REQUEST_TIMED_OUT stage=reply",
		"api=Produce code=NOT_ENOUGH_REPLICAS_AFTER_APPEND stage=reply",
	}, anyChance}},
	{name: "drop", weight: 2, options: [][]string{anyAPI, anyStage, anyChance}},
	{name: "delay", weight: 1, options: [][]string{anyAPI, {"delay=200ms", "delay=3s"}, anyStage}},
	{name: "hold", weight: 1, options: [][]string{anyAPI, anyStage}},
	{name: "stale-metadata", weight: 1},
	{name: loseQuorum, weight: 2, needsCalm: true, optIn: true},
	// It destroys what a broker has acknowledged, so even a faultless client may lose records.
	{name: "tear-log", weight: 1, aim: atLeader, silences: true, needsCalm: true, optIn: true},
}

// Kinds lists the faults that can be generated.
func Kinds() (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

// DefaultKinds lists those under which Kafka keeps its promises, and its quorum.
func DefaultKinds() (names []string) {
	for _, k := range kinds {
		if !k.optIn {
			names = append(names, k.name)
		}
	}
	return names
}

// spell makes one fault of a kind, and counts the voters that it may cost.
func (d *draft) spell(k kind) file.Fault {
	target, maybeVoter := d.target(k)
	if k.silences && maybeVoter {
		d.lost++
	}
	words := []string{k.name, target}
	for _, alternatives := range k.options {
		words = append(words, pick(d, alternatives))
	}
	fault, err := chaos.Parse(strings.Join(words, " "))
	if err != nil {
		panic(err) // The table is wrong.
	}
	return file.Fault(fault.String())
}

func (d *draft) target(k kind) (target string, maybeVoter bool) {
	job := pick(d, d.jobs)
	topic, _ := d.base.Topic(job.Topic)
	partition := fmt.Sprintf("%s/%d", topic.Name, d.random.IntN(topic.PartitionCount()))
	switch k.aim {
	case atNothing:
		return "", false
	case atPartition:
		return partition, false
	case atLeader:
		return "leader:" + partition, !d.dedicated()
	}
	if k.aim == atNode && d.canLoseVoter() && d.random.IntN(4) == 0 {
		if d.voters() > 1 && d.random.IntN(3) == 0 {
			return "standby-controller", true
		}
		return "active-controller", true
	}
	targets := []string{"leader:" + partition, "leader:" + partition, "leader:" + partition, fmt.Sprintf("node:%d", 1+d.random.IntN(d.base.Cluster.BrokerCount()))}
	if cmp.Or(topic.Replicas, d.base.Cluster.BrokerCount()) > 1 {
		targets = append(targets, "follower:"+partition)
	}
	for _, part := range job.Parts {
		if consumer, ok := part.(workload.Consumer); ok && consumer.Group != "" && consumer.Protocol != workload.Share {
			targets = append(targets, syntax.Quote("coordinator:"+consumer.Group))
		}
	}
	return pick(d, targets), !d.dedicated()
}
