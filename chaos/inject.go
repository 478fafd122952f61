package chaos

import (
	"context"
	"errors"
	"fmt"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/proxy/links"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// injection is one fault on one cluster, from its plan to its heal.
type injection struct {
	fault   Fault
	cluster *harness.Cluster
	control *control.Cluster
	// before is the state in which the fault was planned.
	before harness.State
	// nodes are what the fault is aimed at.
	nodes []int

	// What a heal must undo: first the repairs, then the rule, then the holds.
	repairs []action
	rule    links.RuleID
	holds   []control.HoldID
	// hits counts what a protocol fault has struck. It is nil for any other.
	hits func() int
	// lasts marks a fault that stays in force with none of the above.
	lasts bool
}

// Inject fires a fault, and returns once its effect is observed. A fault that is misspelt,
// or that this cluster cannot take, is refused with harness.ErrInvalid before anything changes.
//
// Some faults stay in force until they are healed. Others, such as a restart or an
// election, have run their course when Inject returns, and leave nothing to heal.
func Inject(ctx context.Context, cluster *harness.Cluster, fault Fault) (*Active, error) {
	normal, err := fault.normal()
	if err != nil {
		return nil, invalid(fault.String(), err)
	}
	effect, err := control.ViewOf(cluster).Inject(ctx, onCluster{normal, cluster})
	if err != nil {
		return nil, err
	}
	return &Active{fault: normal, effect: effect}, nil
}

// onCluster implements control.Fault.
type onCluster struct {
	Fault
	cluster *harness.Cluster
}

func (f onCluster) Apply(ctx context.Context, _ *control.Cluster) (control.ActiveFault, error) {
	return inject(ctx, f.cluster, f.Fault)
}

func inject(ctx context.Context, cluster *harness.Cluster, normal Fault) (*own, error) {
	in, act, err := plan(ctx, cluster, normal)
	if err != nil {
		return nil, err
	}
	if in.fault.options[optWhen] != "" {
		in.nodes = nil
		return &own{in: in, trigger: in.arm()}, nil
	}
	recorder := control.ViewOf(cluster).Timeline()
	active := &own{in: in, end: recorder.BeginFault(history.Fault{Spelling: in.fault.String(), Nodes: in.nodes})}
	recorder.Note(in.String())
	if err := act(ctx); err != nil {
		_, undoErr := in.undo(context.WithoutCancel(ctx))
		active.end(false)
		if cluster.Context().Err() != nil {
			undoErr = nil // It could only repeat why the cluster ended.
		}
		return nil, errors.Join(fmt.Errorf("inject %s: %w", in, err), undoErr)
	}
	if in.rule == 0 && len(in.holds) == 0 && in.hits == nil && !in.lasts {
		active.healed = true
		active.end(false)
		recorder.Note("done: " + in.String())
	}
	return active, nil
}

func plan(ctx context.Context, cluster *harness.Cluster, normal Fault) (*injection, action, error) {
	var err error
	in := &injection{fault: normal, cluster: cluster, control: control.Of(cluster)}
	if in.before, err = cluster.State(ctx); err != nil {
		return nil, nil, fmt.Errorf("inject %s: %w", in, err)
	}
	k, _ := kindNamed(normal.kind)
	if (k.subject == aTarget || k.subject == optionalTarget) && normal.subject != "" {
		in.nodes, err = in.resolve(ctx, normal.subject)
	}
	var act action
	if err == nil {
		act, err = k.plan(ctx, in)
	}
	switch {
	case err == nil:
		return in, act, nil
	case ctx.Err() != nil || cluster.Context().Err() != nil || errors.Is(err, context.DeadlineExceeded):
		return nil, nil, fmt.Errorf("inject %s: %w", in, err)
	}
	return nil, nil, errmsg.New(invalid(normal.String(), err)).With("state", in.before.String())
}

// String adds the resolved nodes to the spelling, unless they are spelt there.
func (in *injection) String() string {
	if target, _ := parseTarget(in.fault.subject); len(in.nodes) == 0 || target.role == roleNode {
		return in.fault.String()
	}
	return fmt.Sprintf("%s (%s)", in.fault, errmsg.Nodes(in.nodes))
}

func (in *injection) undo(ctx context.Context) (metNoTraffic bool, err error) {
	var errs []error
	for _, repair := range in.repairs {
		errs = append(errs, repair(ctx))
	}
	if in.rule != 0 {
		status, err := in.control.Lift(ctx, in.rule)
		metNoTraffic, errs = err == nil && in.unmet(status), append(errs, err)
	}
	if len(in.holds) > 0 {
		errs = append(errs, in.control.Release(ctx, in.holds...))
	}
	return metNoTraffic || in.hits != nil && in.hits() == 0, errors.Join(errs...)
}

// unmet exempts a refusal: the kernel turns those connections away, and nobody can count them.
func (in *injection) unmet(status links.Status) bool {
	return status.Met == 0 && in.fault.kind != "refuse"
}

// one is for faults that can strike only a single node.
func (in *injection) one() (harness.Node, error) {
	if len(in.nodes) != 1 {
		return harness.Node{}, fmt.Errorf("the target is %s; name a single node", errmsg.Nodes(in.nodes))
	}
	return in.node(in.nodes[0]), nil
}

func (in *injection) needQuorum() error {
	if !in.before.HasQuorum() {
		return errNoQuorum
	}
	return nil
}

func (in *injection) needRunning(ids ...int) error {
	for _, id := range ids {
		if status := in.node(id).Status; status != harness.Running {
			return fmt.Errorf("node %d is %s; heal it first", id, status)
		}
	}
	return nil
}

func (in *injection) needBrokers(ids ...int) error {
	for _, id := range ids {
		if !in.node(id).Broker {
			return fmt.Errorf("node %d is not a broker; the brokers are %s", id, errmsg.Numbers(in.ids(isBroker)))
		}
	}
	return nil
}
