package fault

import (
	"cmp"
	"context"

	"github.com/kraftchaos/kraftchaos/internal/proxy/links"
)

// undo reverses the injection. It stops at the first error, and a later call continues from there.
// It ignores the caller's deadline, so that cleaning up after a timeout still works.
func (in *injection) undo(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if in.repair != nil {
		if err := in.repair(ctx); err != nil {
			return err
		}
		in.repair = nil
	}
	if in.rule != 0 {
		if err := in.liftRule(ctx); err != nil {
			return err
		}
	}
	if in.unsettled {
		if err := in.settle(ctx); err != nil {
			return err
		}
	}
	return in.releaseHolds(ctx)
}

func (in *injection) liftRule(ctx context.Context) error {
	// Read the status first, because a failed Lift does not return it.
	status, err := in.control.RuleStatus(in.rule)
	if err != nil {
		return err
	}
	lifted, err := in.control.Lift(ctx, in.rule)
	if err == nil {
		status = lifted
	} else if _, gone := in.control.RuleStatus(in.rule); gone == nil {
		return err
	}
	in.rule, in.ruleIdle, in.unsettled = 0, in.sawNoTraffic(status), err != nil
	return err
}

func (in *injection) releaseHolds(ctx context.Context) error {
	if len(in.holds) == 0 {
		return nil
	}
	err := in.control.Release(context.WithoutCancel(ctx), in.holds...)
	in.holds, in.unsettled = nil, err != nil
	return err
}

// settle updates all links, ports and processes to match the remaining faults. Lifting any rule does that, even an empty one.
func (in *injection) settle(ctx context.Context) error {
	empty, err := in.control.Apply(links.Rule{})
	if empty != 0 {
		_, liftErr := in.control.Lift(ctx, empty)
		err = cmp.Or(liftErr, err)
	}
	in.unsettled = err != nil
	return err
}

func (in *injection) sawNoTraffic(status links.Status) bool {
	return status.Met == 0 && in.fault.kind.counting == needsTraffic
}

// metNoTraffic reports whether nothing has run into a fault that needs traffic.
func (in *injection) metNoTraffic() (bool, error) {
	switch {
	case in.hits != nil:
		return in.hits() == 0, nil
	case in.rule == 0:
		return in.ruleIdle, nil
	}
	status, err := in.control.RuleStatus(in.rule)
	return err == nil && in.sawNoTraffic(status), err
}
