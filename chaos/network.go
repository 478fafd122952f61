package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/proxy/links"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Isolate cuts each targeted node off from everyone, clients included. As across a real partition, bytes
// and closes are held, and arrive after the heal. See Traffic and Direction.
func Isolate(target Target) Fault { return Fault{kind: "isolate", subject: target.String()} }

// CutLink cuts only the links between two nodes. See Traffic and Direction.
func CutLink(target, peer Target) Fault {
	return Fault{kind: "cut-link", subject: target.String()}.Peer(peer)
}

// Partition cuts the targeted nodes, as a group, from the others. Clients reach both sides.
// See Traffic and Direction.
func Partition(target Target) Fault { return Fault{kind: "partition", subject: target.String()} }

// PartitionInto cuts groups of nodes from each other. Those in no group form one more. See Traffic.
func PartitionInto(groups ...[]int) Fault {
	return Fault{kind: "partition"}.with(optGroups, formatGroups(groups))
}

// Bridge cuts the other nodes into two halves, which both still reach the target. See Traffic.
func Bridge(target Target) Fault { return Fault{kind: "bridge", subject: target.String()} }

// Blackhole silently discards bytes, as a firewall that has lost its state does. Healing
// resets each connection that lost some. See Peer, Traffic and Direction.
func Blackhole(target Target) Fault { return Fault{kind: "blackhole", subject: target.String()} }

// Refuse resets the connections that were made to the target, and refuses new ones. With
// Direction it can strike those that the target makes. See Peer and Traffic.
func Refuse(target Target) Fault { return Fault{kind: "refuse", subject: target.String()} }

// Reset resets every connection of the target, and each new one as it is accepted. See Peer and Traffic.
func Reset(target Target) Fault { return Fault{kind: "reset", subject: target.String()} }

// Latency delays bytes in each direction, so a round trip takes twice the delay more.
// See Jitter, Peer, Traffic and Direction.
func Latency(target Target, delay time.Duration) Fault {
	return Fault{kind: "latency", subject: target.String()}.with(optDelay, delay.String())
}

// Bandwidth limits each link and direction to so many bytes a second. See Peer, Traffic and Direction.
func Bandwidth(target Target, bytesPerSecond int) Fault {
	return Fault{kind: "bandwidth", subject: target.String()}.with(optRate, fmt.Sprintf("%dB/s", bytesPerSecond))
}

// Slice delivers bytes in packets of at most this size. See Peer, Traffic and Direction.
func Slice(target Target, bytes int) Fault {
	return Fault{kind: "slice", subject: target.String()}.Bytes(bytes)
}

// Flap cuts the target's links for a period, restores them for as long, and so on.
// See Peer, Traffic and Direction.
func Flap(target Target, period time.Duration) Fault {
	return Fault{kind: "flap", subject: target.String()}.with(optPeriod, period.String())
}

func (f Fault) effect() links.Effect {
	rate, _ := parseRate(f.options[optRate])
	return links.Effect{
		Cut:            slices.Contains([]string{"isolate", "cut-link", "partition", "bridge", "flap", "lose-quorum"}, f.kind),
		Blackhole:      f.kind == "blackhole",
		Refuse:         f.kind == "refuse",
		Reset:          f.kind == "reset",
		Flap:           f.duration(optPeriod, 0),
		Delay:          f.duration(optDelay, 0),
		Jitter:         f.duration(optJitter, 0),
		BytesPerSecond: rate,
		SliceBytes:     f.count(optBytes, 0),
	}
}

func (f Fault) classes() []string {
	if traffic := f.options[optTraffic]; traffic != "" {
		return strings.Split(traffic, ",")
	}
	return allClasses
}

// between returns the flows between the fault's own side and another, in the fault's direction.
func (f Fault) between(own, other links.Ends) []links.Flow {
	in, out := links.Flow{From: other, To: own}, links.Flow{From: own, To: other}
	switch direction := Direction(f.options[optDirection]); {
	case direction == In, direction == "" && f.kind == "refuse":
		return []links.Flow{in}
	case direction == Out:
		return []links.Flow{out}
	}
	return []links.Flow{in, out}
}

func planLinks(ctx context.Context, in *injection) (action, error) {
	other := links.Ends{AllBut: true}
	if peer := in.fault.options[optPeer]; peer != "" {
		ids, err := in.resolve(ctx, peer)
		if err != nil {
			return nil, err
		}
		other = links.Ends{IDs: ids}
	}
	return in.switching(in.fault.between(links.Ends{IDs: in.nodes}, other), in.fault.classes())
}

func planPartition(_ context.Context, in *injection) (action, error) {
	groups := [][]int{in.nodes}
	if text := in.fault.options[optGroups]; text != "" {
		groups, _ = parseGroups(text)
		in.nodes = slices.Sorted(slices.Values(slices.Concat(groups...)))
		if err := in.checkMembers(in.nodes); err != nil {
			return nil, err
		}
	}
	var flows []links.Flow
	for _, group := range groups {
		flows = append(flows, in.fault.between(links.Ends{IDs: group}, links.Ends{IDs: append([]int{links.Client}, group...), AllBut: true})...)
	}
	return in.switching(flows, in.fault.classes())
}

func planBridge(_ context.Context, in *injection) (action, error) {
	// Dealing the controllers first splits them evenly, and the brokers too.
	others := without(slices.Concat(in.ids(isController), in.ids(func(n harness.Node) bool { return !n.Controller })), in.nodes...)
	if len(others) < 2 {
		return nil, errors.New("a bridge needs two more nodes to stand between; start a larger cluster")
	}
	var halves [2]links.Ends
	for i, id := range others {
		halves[i%2].IDs = append(halves[i%2].IDs, id)
	}
	act, err := in.switching(in.fault.between(halves[0], halves[1]), in.fault.classes())
	return func(ctx context.Context) error {
		in.cluster.Note(fmt.Sprintf("cutting %s from %s", errmsg.Nodes(halves[0].IDs), errmsg.Nodes(halves[1].IDs)))
		return act(ctx)
	}, err
}

// switching returns the action that applies the fault's effect to some flows.
func (in *injection) switching(flows []links.Flow, classes []string) (action, error) {
	rule := links.Rule{Flows: flows, Classes: classes, Effect: in.fault.effect()}
	if !in.control.CoversAnyLink(rule) {
		return nil, errors.New("it would touch no link; check the roles of its nodes against its traffic, and that its sides differ")
	}
	return func(ctx context.Context) (err error) {
		if in.rule, err = in.control.Apply(rule); err != nil {
			return err
		}
		return in.awaitTraffic(ctx, rule)
	}, nil
}

// awaitTraffic gives links that were in use the time to run into the rule. Idle ones
// cannot yet, and it is for Heal to report if they never do.
func (in *injection) awaitTraffic(ctx context.Context, rule links.Rule) error {
	patience, cancel := await.Within(ctx, links.BusyWindow)
	defer cancel()
	err := in.control.Await(patience, "traffic to meet the fault", func(context.Context) error {
		status, err := in.control.RuleStatus(in.rule)
		switch {
		case err != nil:
			return await.Final(err)
		case status.Links == 0:
			return await.Final(fmt.Errorf("no link took the rule %+v", rule))
		case status.Busy && in.unmet(status):
			return errors.New("none")
		}
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return cmp.Or(context.Cause(ctx), context.Cause(in.cluster.Context()))
	}
	return err
}
