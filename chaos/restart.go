package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
)

// Restart stops nodes and starts them again, all at once. It runs its course: Inject returns when
// they are back in the quorum and in sync, or without a quorum when their processes run.
// See By, Deadline, WipeDisk, Set and Kafka.
func Restart(target Target) Fault { return Fault{kind: "restart", subject: target.String()} }

// RollingRestart restarts every node in turn, each once the last is back, and the active
// controller last. On limits it to some nodes. See By, Deadline, WipeDisk and Set.
func RollingRestart() Fault { return Fault{kind: "rolling-restart"} }

// RollingUpgrade is a RollingRestart onto another version of Kafka. It leaves the
// feature levels as they are; Cluster.UpgradeFeature raises them.
func RollingUpgrade(kafka string) Fault { return Fault{kind: "rolling-upgrade"}.Kafka(kafka) }

// On gives a target to a fault that may go without one: a protocol fault, a rolling restart or upgrade, or AddVoter.
func (f Fault) On(target Target) Fault {
	f.subject = target.String()
	return f
}

func planRestart(ctx context.Context, in *injection) (action, error) {
	if err := in.checkRestart(ctx, len(in.nodes)); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return in.restart(ctx, in.nodes...) }, nil
}

func planRollingRestart(ctx context.Context, in *injection) (action, error) {
	if in.nodes == nil {
		in.nodes = in.ids(anyNode)
	}
	if err := in.needQuorum(); err != nil {
		return nil, err
	}
	if err := in.checkRestart(ctx, 1); err != nil {
		return nil, err
	}
	order := in.nodes
	if active := in.before.Quorum.Leader; slices.Contains(order, active) {
		order = append(without(order, active), active)
	}
	return func(ctx context.Context) error {
		for _, id := range order {
			in.cluster.Note(fmt.Sprintf("restarting node %d", id))
			if err := in.restart(ctx, id); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func (in *injection) checkRestart(ctx context.Context, atOnce int) error {
	if err := in.needRunning(in.nodes...); err != nil {
		return err
	}
	if err := errors.Join(kraft.CheckSettings(in.fault.settings, len(in.ids(isBroker)))...); err != nil {
		return err
	}
	voters := in.voters()
	if wiped := min(atOnce, len(voters)-len(without(voters, in.nodes...))); in.wipes() && wiped > 0 {
		if wiped > (len(voters)-1)/2 {
			return fmt.Errorf("wiping %d of %d voters at once could erase the cluster's metadata; wipe fewer, or start more controllers", wiped, len(voters))
		}
		if err := in.needQuorum(); err != nil {
			return err
		}
	}
	if version := in.fault.options[optKafka]; version != "" {
		return in.checkUpgrade(ctx, version)
	}
	return nil
}

func (in *injection) checkUpgrade(ctx context.Context, version string) error {
	release, err := in.control.Install(ctx, version)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(in.nodes, func(id int) bool { return in.node(id).Kafka != release }) {
		return fmt.Errorf("the target already runs Kafka %s; start the cluster on another with Config.Kafka", release)
	}
	return nil
}

func (in *injection) wipes() bool { return in.fault.options[optDisk] == diskWiped }

func (in *injection) restart(ctx context.Context, ids ...int) error {
	grace := in.fault.duration(optDeadline, defaultStopDeadline)
	if Means(in.fault.options[optBy]) == Killing {
		grace = 0
	}
	holds, err := in.hold(ctx, ids, control.KeepDown, grace)
	for _, id := range ids {
		if err == nil {
			err = in.control.Reconfigure(ctx, id, control.Change{Settings: in.fault.settings, Version: in.fault.options[optKafka], Wipe: in.wipes()})
		}
	}
	if err := errors.Join(err, in.control.Release(context.WithoutCancel(ctx), holds...)); err != nil {
		return err
	}
	if !in.before.HasQuorum() {
		return nil
	}
	for _, id := range ids {
		if err := in.awaitReturn(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// awaitReturn waits for a node to regain what it had, which other faults in force may have limited.
func (in *injection) awaitReturn(ctx context.Context, id int) error {
	if slices.Contains(in.before.Fenced, id) || in.control.Severed(id, in.before.Quorum.Leader) {
		return nil
	}
	if err := in.cluster.Await(ctx, fmt.Sprintf("node %d to be back", id), func(now harness.State) error { return in.returned(now, id) }); err != nil {
		return err
	}
	if in.wipes() && in.control.Topology().Dynamic && slices.Contains(in.voters(), id) {
		// A dynamic quorum knows a voter by its disk, so the node came back as an observer.
		if err := in.removeVoter(ctx, id); err != nil {
			return err
		}
		return in.addVoter(ctx, id)
	}
	return nil
}

func (in *injection) returned(now harness.State, id int) error {
	node, err := following(now, id)
	if err != nil || !node.Broker {
		return err
	}
	if slices.Contains(now.Fenced, id) {
		return errors.New("it is fenced")
	}
	for _, was := range in.before.Partitions {
		newest, exists := now.Partition(was.Topic, was.Number)
		owed := exists && slices.Contains(was.ISR, id) && slices.Contains(newest.Replicas, id)
		if !owed || newest.Leader == harness.NoLeader || in.control.Severed(id, newest.Leader) {
			continue
		}
		// The node's own view is never from before its restart, which another broker's may be.
		if own, _ := node.Partition(was.Topic, was.Number); !slices.Contains(own.ISR, id) || !slices.Contains(newest.ISR, id) {
			return errors.New(own.String())
		}
	}
	return nil
}

// following returns a node once it answers, and follows the active controller.
func following(state harness.State, id int) (harness.Node, error) {
	node, _ := state.Node(id)
	switch {
	case !state.HasQuorum():
		return node, errors.New("there is no quorum")
	case !node.Answers():
		return node, fmt.Errorf("it is %s. %s", node.Status, node.Problem)
	case node.Quorum.Leader != state.Quorum.Leader || node.Quorum.Epoch != state.Quorum.Epoch:
		return node, fmt.Errorf("it does not follow node %d yet", state.Quorum.Leader)
	}
	return node, nil
}
