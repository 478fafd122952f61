package chaos

import (
	"fmt"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/fault"
)

// Isolate cuts each targeted node off from everyone, clients included. As across a real partition, bytes
// and closes are held, and arrive after the heal. See Traffic and Direction.
func Isolate(target Target) Fault { return newFault("isolate").On(target) }

// Unreachable is Isolate, except that dials get no answer and time out, as when a host is gone.
// It fills each listener's accept queue, so a dial that outlasts the fault succeeds at its next retransmission.
// For clients it needs Linux. See Peer and Traffic.
func Unreachable(target Target) Fault { return newFault("unreachable").On(target) }

// HalfOpen silences the connections that clients have open to the target, as when a load balancer or NAT
// has forgotten them. New connections work. Healing resets the silent ones. See Client.
func HalfOpen(target Target) Fault { return newFault("half-open").On(target) }

// CutLink cuts only the links between two nodes. See Traffic and Direction.
func CutLink(target, peer Target) Fault { return newFault("cut-link").On(target).Peer(peer) }

// Partition cuts the targeted nodes, as a group, from the others. Clients reach both sides.
// See Traffic and Direction.
func Partition(target Target) Fault { return newFault("partition").On(target) }

// PartitionInto cuts groups of nodes from each other. The nodes that are in no group form one more group. See Traffic.
func PartitionInto(groups ...[]int) Fault {
	return newFault("partition").with(fault.OptGroups, fault.FormatGroups(groups))
}

// Bridge cuts the other nodes into two halves, which both still reach the target. See Traffic.
func Bridge(target Target) Fault { return newFault("bridge").On(target) }

// Blackhole silently discards bytes, as a firewall that has lost its state does. Healing
// resets each connection that lost bytes. See Peer, Traffic and Direction.
func Blackhole(target Target) Fault { return newFault("blackhole").On(target) }

// Refuse resets the target's incoming connections, and refuses new ones. With
// Direction it can apply to outgoing connections. See Peer and Traffic.
func Refuse(target Target) Fault { return newFault("refuse").On(target) }

// Reset resets every connection of the target, and each new one as it is accepted. See Peer and Traffic.
func Reset(target Target) Fault { return newFault("reset").On(target) }

// Latency delays bytes in each direction, so a round trip grows by twice the delay.
// See Jitter, Peer, Traffic and Direction.
func Latency(target Target, delay time.Duration) Fault {
	return newFault("latency").On(target).with(fault.OptDelay, delay.String())
}

// Slow makes a broker send everything to clients and other brokers late, as an overloaded one does.
// Its heartbeats stay on time, so it is not fenced, as it would be under Latency. See Jitter and Traffic.
func Slow(target Target, delay time.Duration) Fault {
	return newFault("slow").On(target).with(fault.OptDelay, delay.String())
}

// Bandwidth limits each link and direction to a number of bytes per second. See Peer, Traffic and Direction.
func Bandwidth(target Target, bytesPerSecond int) Fault {
	return newFault("bandwidth").On(target).with(fault.OptRate, fmt.Sprintf("%dB/s", bytesPerSecond))
}

// Slice delivers bytes in packets of at most this size. See Peer, Traffic and Direction.
func Slice(target Target, bytes int) Fault {
	return newFault("slice").On(target).Bytes(bytes)
}

// Flap cuts the target's links for a period, restores them for the same period, and repeats.
// See Peer, Traffic and Direction.
func Flap(target Target, period time.Duration) Fault {
	return newFault("flap").On(target).with(fault.OptPeriod, period.String())
}
