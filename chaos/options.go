package chaos

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
	"github.com/kraftchaos/kraftchaos/internal/text/syntax"
)

// Class is a kind of traffic.
type Class string

// The traffic classes.
const (
	// Client is between clients and brokers.
	Client Class = kraft.ClientTraffic
	// Replication is between brokers: replica fetches and transaction markers.
	Replication Class = kraft.ReplicationTraffic
	// Controller is to and among controllers: Raft, heartbeats and forwarded requests.
	Controller Class = kraft.ControllerTraffic
)

var allClasses = []string{string(Client), string(Controller), string(Replication)}

// Direction is the way that bytes travel, seen from a fault's target.
type Direction string

// The directions.
const (
	In   Direction = "in"
	Out  Direction = "out"
	Both Direction = "both"
)

// Means is how a fault goes about its end.
type Means string

// The means.
const (
	Killing  Means = "kill"
	Stopping Means = "stop"
	Cutting  Means = "cut"
)

// The options' names.
const (
	optDelay     = "delay"
	optJitter    = "jitter"
	optRate      = "rate"
	optBytes     = "bytes"
	optPeriod    = "period"
	optGroups    = "groups"
	optPeer      = "peer"
	optTo        = "to"
	optReplicas  = "replicas"
	optPartition = "partition"
	optDir       = "dir"
	optRack      = "rack"
	optKafka     = "kafka"
	optBy        = "by"
	optDeadline  = "deadline"
	optDisk      = "disk"
	optFence     = "fence"
	optDirection = "direction"
	optTraffic   = "traffic"
	optSet       = "set"
	optAPI       = syntax.API
	optCode      = syntax.Code
	optClient    = syntax.Client
	optTopic     = syntax.Topic
	optStage     = "stage"
	optSkip      = "skip"
	optTimes     = "times"
	optChance    = "chance"
	optWhen      = "when"
	optUser      = "user"
	optOperation = "operation"
	optResource  = "resource"

	diskWiped = "wiped"
	fenceNow  = "now"
)

type option struct {
	name, example string
	// normal checks a value, and returns it in its one form.
	normal func(string) (string, error)
}

// options are in the order in which they are spelt. Settings follow them.
var options = []option{
	{optUser, "billing", normalName},
	{optOperation, "write", normalName},
	{optResource, "topic:orders", normalName},
	{optAPI, "Produce", normalAPI},
	{optCode, "NOT_LEADER_OR_FOLLOWER", normalCode},
	{optClient, "billing", normalName},
	{optTopic, "orders", normalName},
	{optDelay, "200ms", durationFrom(time.Microsecond)},
	{optJitter, "50ms", durationFrom(0)},
	{optRate, "64KB/s", normalRate},
	{optBytes, "16", normalCount},
	{optPeriod, "500ms", durationFrom(time.Millisecond)},
	{optGroups, "1,2/3", normalGroups},
	{optPeer, "node:2", normalTarget},
	{optTo, "node:2", normalTarget},
	{optReplicas, "2,3,4", normalIDs},
	{optPartition, "orders/0", normalPartition},
	{optDir, "2", normalCount},
	{optRack, "east", normalName},
	{optKafka, "4.4.0", normalVersion},
	{optBy, "kill", normalName},
	{optDeadline, "30s", durationFrom(time.Millisecond)},
	{optDisk, diskWiped, oneOf("disk", diskWiped)},
	{optFence, fenceNow, oneOf("fence", fenceNow)},
	{optDirection, "in", oneOf("direction", string(In), string(Out), string(Both))},
	{optTraffic, "controller,replication", normalClasses},
	{optStage, "reply", oneOf("stage", string(Request), string(Reply))},
	{optSkip, "10", normalCount},
	{optTimes, "1", normalCount},
	{optChance, "0.1", normalChance},
	{optWhen, "reply", oneOf("stage", string(Request), string(Reply))},
	{when(optAPI), "Produce", normalAPI},
	{when(optClient), "billing", normalName},
	{when(syntax.Broker), "2", normalCount},
	{when(optTopic), "orders", normalName},
	{when(optPartition), "orders/0", normalName},
	{when(optCode), "NOT_LEADER_OR_FOLLOWER", normalCode},
	{when(optSkip), "10", normalCount},
}

func optionNamed(name string) option {
	return options[slices.IndexFunc(options, func(o option) bool { return o.name == name })]
}

// Traffic limits a network fault to some classes of traffic. By default it has them all.
func (f Fault) Traffic(classes ...Class) Fault {
	words := make([]string, len(classes))
	for i, class := range classes {
		words[i] = string(class)
	}
	return f.with(optTraffic, strings.Join(words, ","))
}

// Direction limits a network fault to the bytes that travel to its target, or from it.
func (f Fault) Direction(direction Direction) Fault { return f.with(optDirection, string(direction)) }

// Peer limits a network fault to the links between its target and these nodes.
func (f Fault) Peer(peer Target) Fault { return f.with(optPeer, peer.String()) }

// Jitter varies a latency by up to this much either way. Bytes stay in order.
func (f Fault) Jitter(jitter time.Duration) Fault { return f.with(optJitter, jitter.String()) }

// Deadline is how long a graceful stop may take before the node is killed. The default is 30 seconds.
func (f Fault) Deadline(deadline time.Duration) Fault { return f.with(optDeadline, deadline.String()) }

// FenceNow makes a Kill fail over without waiting for the dead brokers' sessions to end. It needs the quorum to survive.
func (f Fault) FenceNow() Fault { return f.with(optFence, fenceNow) }

// By chooses between Stopping and Killing for a restart, and between Killing and Cutting for LoseQuorum.
func (f Fault) By(means Means) Fault { return f.with(optBy, string(means)) }

// WipeDisk makes a restarted node come back with freshly formatted storage.
func (f Fault) WipeDisk() Fault { return f.with(optDisk, diskWiped) }

// Set gives a restarted or added node a setting, which it keeps.
func (f Fault) Set(key, value string) Fault {
	f.settings = withEntry(f.settings, key, value)
	return f
}

// Kafka makes a restarted node come back on another version.
func (f Fault) Kafka(version string) Fault { return f.with(optKafka, version) }

// To names the replica that MoveLeader moves to. By default it is the first follower in sync.
func (f Fault) To(leader Target) Fault { return f.with(optTo, leader.String()) }

// Rack puts an added broker in a rack.
func (f Fault) Rack(rack string) Fault { return f.with(optRack, rack) }

// Partition limits a protocol fault to a partition, or names the one that a disk fault strikes, which by default is the one in its target.
func (f Fault) Partition(topic harness.Topic, partition int) Fault {
	return f.with(optPartition, partitionOf(topic, partition))
}

// Dir names the data directory that FailLogDir strikes, counted from 1.
func (f Fault) Dir(n int) Fault { return f.with(optDir, strconv.Itoa(n)) }

// Bytes is how much TearLog cuts off. The default is 10, which is less than any batch.
func (f Fault) Bytes(n int) Fault { return f.with(optBytes, strconv.Itoa(n)) }

// duration and count read an option of a normal fault.

func (f Fault) duration(name string, fallback time.Duration) time.Duration {
	if value, err := time.ParseDuration(f.options[name]); err == nil {
		return value
	}
	return fallback
}

func (f Fault) count(name string, fallback int) int {
	if value, err := strconv.Atoi(f.options[name]); err == nil {
		return value
	}
	return fallback
}

// maxDuration is far above any use, and keeps sums of delays from overflowing.
const maxDuration = 24 * time.Hour

func durationFrom(least time.Duration) func(string) (string, error) {
	return func(text string) (string, error) {
		value, err := time.ParseDuration(text)
		if err != nil {
			return "", fmt.Errorf("%q is not a duration with a unit, such as 200ms or 2s", text)
		}
		if value < least || value > maxDuration {
			return "", fmt.Errorf("%s is out of range; use %s to 24h", text, least)
		}
		return value.String(), nil
	}
}

func normalCount(text string) (string, error) {
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil || value < 1 {
		return "", fmt.Errorf("%q is not a whole number from 1 to %d", text, math.MaxInt32)
	}
	return strconv.FormatInt(value, 10), nil
}

var rateUnits = []struct {
	suffix string
	bytes  int
}{{"MB/s", 1e6}, {"KB/s", 1e3}, {"B/s", 1}}

func parseRate(text string) (bytesPerSecond int, err error) {
	for _, unit := range rateUnits {
		if digits, found := strings.CutSuffix(text, unit.suffix); found {
			if value, err := strconv.Atoi(digits); err == nil && value > 0 && value <= math.MaxInt32/unit.bytes {
				return value * unit.bytes, nil
			}
		}
	}
	return 0, fmt.Errorf("%q is not a rate from 1B/s to 2000MB/s, such as 64KB/s", text)
}

func normalRate(text string) (string, error) {
	rate, err := parseRate(text)
	for _, unit := range rateUnits {
		if err == nil && rate%unit.bytes == 0 {
			return strconv.Itoa(rate/unit.bytes) + unit.suffix, nil
		}
	}
	return "", err
}

func parseGroups(text string) ([][]int, error) {
	if _, err := parseIDs(strings.ReplaceAll(text, "/", ",")); err != nil {
		return nil, fmt.Errorf("%q is not groups of different node ids, such as 1,2/3", text)
	}
	var groups [][]int
	for group := range strings.SplitSeq(text, "/") {
		ids, _ := parseIDs(group)
		groups = append(groups, ids)
	}
	return groups, nil
}

func formatGroups(groups [][]int) string {
	words := make([]string, len(groups))
	for i, group := range groups {
		words[i] = formatIDs(group)
	}
	return strings.Join(words, "/")
}

func normalGroups(text string) (string, error) {
	groups, err := parseGroups(text)
	return formatGroups(groups), err
}

func normalTarget(text string) (string, error) {
	target, err := parseTarget(text)
	return target.String(), err
}

func normalName(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty; give it a value or leave it out")
	}
	return text, nil
}

func normalVersion(text string) (string, error) {
	_, err := kraft.ResolveVersion(text)
	return text, err
}

func oneOf(what string, valid ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !slices.Contains(valid, text) {
			return "", errmsg.Unknown(what, text, valid)
		}
		return text, nil
	}
}

func normalClasses(text string) (string, error) {
	classes := strings.Split(text, ",")
	for _, class := range classes {
		if _, err := oneOf("traffic class", allClasses...)(class); err != nil {
			return "", err
		}
	}
	slices.Sort(classes)
	return strings.Join(slices.Compact(classes), ","), nil
}
