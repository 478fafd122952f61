package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

// defaultStopDeadline cuts short the five minutes for which a broker waits on a quorum that is gone.
const defaultStopDeadline = 30 * time.Second

// Kill ends nodes with SIGKILL. Healing starts them again, with their data and addresses.
func Kill(target Target) Fault { return Fault{kind: "kill", subject: target.String()} }

// Stop ends nodes gracefully, with SIGTERM, and kills any that misses the Deadline. Healing starts them again.
func Stop(target Target) Fault { return Fault{kind: "stop", subject: target.String()} }

// Pause freezes nodes, as a long garbage collection would. Their connections stay open. Healing resumes them.
func Pause(target Target) Fault { return Fault{kind: "pause", subject: target.String()} }

func planKill(_ context.Context, in *injection) (action, error) {
	kill := in.holding(control.KeepDown, 0)
	if in.fault.options[optFence] == "" {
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
	return in.holding(control.KeepDown, in.fault.duration(optDeadline, defaultStopDeadline)), nil
}

func planPause(_ context.Context, in *injection) (action, error) {
	if i := slices.IndexFunc(in.nodes, func(id int) bool { return in.node(id).Status == harness.Down }); i >= 0 {
		return nil, fmt.Errorf("node %d is down, so there is nothing to pause; heal it first", in.nodes[i])
	}
	return in.holding(control.KeepPaused, 0), nil
}

// holding returns the action that puts a hold on the fault's nodes until it is healed.
func (in *injection) holding(kind control.HoldKind, grace time.Duration) action {
	return func(ctx context.Context) error {
		holds, err := in.hold(ctx, in.nodes, kind, grace)
		in.holds = append(in.holds, holds...)
		return err
	}
}

// hold strikes all the nodes at once. The holds that it returns stand even after an error.
func (in *injection) hold(ctx context.Context, ids []int, kind control.HoldKind, grace time.Duration) ([]control.HoldID, error) {
	holds, errs := make([]control.HoldID, len(ids)), make([]error, len(ids))
	var striking sync.WaitGroup
	for i, id := range ids {
		striking.Go(func() { holds[i], errs[i] = in.control.Hold(ctx, id, kind, grace) })
	}
	striking.Wait()
	return holds, errors.Join(errs...)
}
