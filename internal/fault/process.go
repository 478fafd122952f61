package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

// defaultStopDeadline is needed because a stopping broker waits five minutes for a lost quorum.
const defaultStopDeadline = 30 * time.Second

func planKill(_ context.Context, in *injection) (action, error) {
	kill := in.holdTarget(control.KeepDown, 0)
	if in.fault.fence == "" {
		return kill, nil
	}
	brokers := in.ids(func(n harness.Node) bool { return n.Broker && slices.Contains(in.nodes, n.ID) })
	survivors := in.ids(func(n harness.Node) bool {
		return n.Status == harness.Running && slices.Contains(in.voters(), n.ID) && !slices.Contains(in.nodes, n.ID)
	})
	switch {
	case len(brokers) == 0:
		return nil, errors.New("only a broker can be fenced; remove fence")
	case !in.before.HasQuorum() || len(survivors) <= len(in.voters())/2:
		return nil, errors.New("no quorum would be left to fence anyone; remove fence, or kill fewer voters")
	}
	return func(ctx context.Context) error {
		err := kill(ctx)
		for _, id := range brokers {
			if err == nil {
				err = in.control.Fence(ctx, id)
			}
		}
		return err
	}, nil
}

func planStop(_ context.Context, in *injection) (action, error) {
	return in.holdTarget(control.KeepDown, cmp.Or(in.fault.deadline, defaultStopDeadline)), nil
}

func planPause(_ context.Context, in *injection) (action, error) {
	if i := slices.IndexFunc(in.nodes, func(id int) bool { return in.node(id).Status == harness.Down }); i >= 0 {
		return nil, fmt.Errorf("node %d is down, so there is nothing to pause; heal it first", in.nodes[i])
	}
	return in.holdTarget(control.KeepPaused, 0), nil
}

// holdTarget returns the action that puts a hold on the fault's nodes until it is healed.
func (in *injection) holdTarget(kind control.HoldKind, grace time.Duration) action {
	return func(ctx context.Context) error { return in.hold(ctx, in.nodes, kind, grace) }
}

// hold puts a hold on all the nodes at once. The holds remain even after an error, until releaseHolds.
func (in *injection) hold(ctx context.Context, ids []int, kind control.HoldKind, grace time.Duration) error {
	holds, errs := make([]control.HoldID, len(ids)), make([]error, len(ids))
	var group sync.WaitGroup
	for i, id := range ids {
		group.Go(func() { holds[i], errs[i] = in.control.Hold(ctx, id, kind, grace) })
	}
	group.Wait()
	in.holds = append(in.holds, holds...)
	return errors.Join(errs...)
}
