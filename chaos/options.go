package chaos

import (
	"strconv"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/fault"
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

// Direction is the way that bytes travel, seen from a fault's target.
type Direction string

// The directions.
const (
	In   Direction = fault.In
	Out  Direction = fault.Out
	Both Direction = fault.Both
)

// Means selects how a fault takes nodes out: by a kill, a graceful stop or a network cut.
type Means string

// The means.
const (
	Killing  Means = fault.ByKill
	Stopping Means = fault.ByStop
	Cutting  Means = fault.ByCut
)

// On sets the target of a fault whose target is optional: a protocol fault, a rolling restart or upgrade, or AddVoter.
func (f Fault) On(target Target) Fault { return f.about(target.String()) }

// For makes a fault that stays in force heal itself, this long after it took effect. Heal may still end it sooner.
// If no traffic had run into it by then, CheckTraffic and the next Heal report that.
func (f Fault) For(lasts time.Duration) Fault { return f.with(fault.OptFor, lasts.String()) }

// Traffic limits a network fault to some classes of traffic. By default it applies to all.
func (f Fault) Traffic(classes ...Class) Fault {
	words := make([]string, len(classes))
	for i, class := range classes {
		words[i] = string(class)
	}
	return f.with(fault.OptTraffic, strings.Join(words, ","))
}

// Direction limits a network fault to the bytes that travel to its target, or from it.
func (f Fault) Direction(direction Direction) Fault {
	return f.with(fault.OptDirection, string(direction))
}

// Peer limits a network fault to the links between its target and these nodes.
func (f Fault) Peer(peer Target) Fault { return f.with(fault.OptPeer, peer.String()) }

// Jitter varies a latency by up to this much either way. Bytes stay in order.
func (f Fault) Jitter(jitter time.Duration) Fault { return f.with(fault.OptJitter, jitter.String()) }

// Deadline sets how long a graceful stop may take before the node is killed. The default is 30 seconds.
func (f Fault) Deadline(deadline time.Duration) Fault {
	return f.with(fault.OptDeadline, deadline.String())
}

// FenceNow makes a Kill fail over without waiting for the dead brokers' sessions to end. It needs the quorum to survive.
// For an app, it removes the dead members from their groups at once, instead of at the heal.
func (f Fault) FenceNow() Fault { return f.with(fault.OptFence, fault.FenceNow) }

// FenceAtTimeout leaves the members of an app that is killed or stopped in their groups until their sessions end, as in production.
func (f Fault) FenceAtTimeout() Fault { return f.with(fault.OptFence, fault.FenceTimeout) }

// By chooses between Stopping and Killing for a restart, and between Killing and Cutting for LoseQuorum.
func (f Fault) By(means Means) Fault { return f.with(fault.OptBy, string(means)) }

// WipeDisk makes a restarted node come back with freshly formatted storage. Its data directories keep their ids, so a sole
// replica comes back empty and is elected. A voter of a dynamic quorum is removed and added again. The active controller stays
// down until the others have moved on to a new epoch. Wiping more voters than the quorum can lose is refused.
func (f Fault) WipeDisk() Fault { return f.with(fault.OptDisk, fault.DiskWiped) }

// Set changes a Kafka setting of a restarted or added node permanently.
func (f Fault) Set(key, value string) Fault { return Fault{f.spec.Set(key, value)} }

// Kafka makes a restarted node come back on another version.
func (f Fault) Kafka(version string) Fault { return f.with(fault.OptKafka, version) }

// To names the replica that MoveLeader moves to. By default it is the first follower in sync.
func (f Fault) To(leader Target) Fault { return f.with(fault.OptTo, leader.String()) }

// Rack puts an added broker in a rack.
func (f Fault) Rack(rack string) Fault { return f.with(fault.OptRack, rack) }

// Partition limits a protocol fault to a partition, or selects the partition of a disk fault.
// A disk fault uses the partition of its target by default.
func (f Fault) Partition(topic harness.Topic, partition int) Fault {
	return f.with(fault.OptPartition, partitionOf(topic, partition))
}

// Dir names the data directory that FailLogDir takes offline, counted from 1.
func (f Fault) Dir(n int) Fault { return f.with(fault.OptDir, strconv.Itoa(n)) }

// Bytes sets how much TearLog cuts off. The default is 10, which is less than any batch.
// For CutReply it sets how much of a reply arrives; the last byte never does.
func (f Fault) Bytes(n int) Fault { return f.with(fault.OptBytes, strconv.Itoa(n)) }
