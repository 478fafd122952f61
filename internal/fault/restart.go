package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
)

func prepareRestart(f *Fault) error {
	if f.deadline != 0 && f.by == ByKill {
		return errors.New("a kill has no deadline; remove deadline, or use by=stop")
	}
	return f.checkBy(ByKill, ByStop)
}

// checkBy checks the option by, whose values depend on the kind.
func (f Fault) checkBy(valid ...string) error {
	if err := checkOneOf("means", f.by, valid...); f.by != "" && err != nil {
		return fmt.Errorf("option %s: %w", OptBy, err)
	}
	return nil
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
	if err := errors.Join(kraft.CheckSettings(in.fault.spec.settings, len(in.ids(isBroker)))...); err != nil {
		return err
	}
	if in.fault.wipesDisk() {
		if err := in.checkWipe(atOnce); err != nil {
			return err
		}
	}
	if version := in.fault.kafka; version != "" {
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

func (in *injection) restart(ctx context.Context, ids ...int) error {
	grace := cmp.Or(in.fault.deadline, defaultStopDeadline)
	if in.fault.by == ByKill {
		grace = 0
	}
	err := in.hold(ctx, ids, control.KeepDown, grace)
	if err == nil && in.fault.wipesDisk() {
		err = in.awaitDeposed(ctx, ids)
	}
	for _, id := range ids {
		if err == nil {
			err = in.control.Reconfigure(ctx, id, control.Change{Settings: in.fault.spec.settings, Version: in.fault.kafka, Wipe: in.fault.wipesDisk()})
		}
	}
	if err == nil {
		err = in.releaseHolds(ctx)
	}
	if err != nil || !in.before.HasQuorum() {
		return err
	}
	for _, id := range ids {
		if err := in.awaitReturn(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// awaitReturn waits until a node is as healthy as before its restart. Other faults may keep it from full health.
func (in *injection) awaitReturn(ctx context.Context, id int) error {
	if slices.Contains(in.before.Fenced, id) || in.control.Severed(id, in.before.Quorum.Leader) {
		return nil
	}
	if err := in.cluster.Await(ctx, fmt.Sprintf("node %d to be back", id), func(now harness.State) error { return in.checkBack(now, id) }); err != nil {
		return err
	}
	if in.fault.wipesDisk() && in.control.Topology().Dynamic && slices.Contains(in.voters(), id) {
		// A dynamic quorum identifies a voter by its directory id, so the node came back as an observer.
		if err := in.removeVoter(ctx, id); err != nil {
			return err
		}
		return in.addVoter(ctx, id)
	}
	return nil
}

func (in *injection) checkBack(now harness.State, id int) error {
	node, err := following(now, id)
	if err != nil || !node.Broker {
		return err
	}
	if slices.Contains(now.Fenced, id) {
		return errors.New("it is fenced")
	}
	for _, was := range in.before.Partitions {
		newest, exists := now.Partition(was.Topic, was.Number)
		expected := exists && slices.Contains(was.ISR, id) && slices.Contains(newest.Replicas, id)
		if !expected || newest.Leader == harness.NoLeader || in.control.Severed(id, newest.Leader) {
			continue
		}
		// Another broker's view may date from before the restart, so check the node's own too.
		if own, _ := node.Partition(was.Topic, was.Number); !slices.Contains(own.ISR, id) || !slices.Contains(newest.ISR, id) {
			return errors.New(own.String())
		}
	}
	return nil
}

// following returns a node, with an error unless it answers and follows the active controller.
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
