package chaos

import (
	"context"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

// ErrNoTraffic is wrapped by the error of Heal when no traffic ran into a network or protocol
// fault, or when a trigger never fired. Such a fault tested nothing. It is still healed.
var ErrNoTraffic = control.ErrNoTraffic

// Inject fires a fault, and returns once its effect is observed. If the fault is invalid, or
// impossible on this cluster, Inject changes nothing and returns an error that wraps harness.ErrInvalid.
//
// Some faults stay in force until they are healed. Others, such as a restart or an
// election, have run their course when Inject returns, and leave nothing to heal.
func Inject(ctx context.Context, cluster *harness.Cluster, fault Fault) (*Active, error) {
	parsed, err := fault.spec.Parse()
	if err != nil {
		return nil, err
	}
	effect, err := parsed.Inject(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return &Active{fault: Fault{parsed.Spec()}, effect: effect}, nil
}

// Active is a fault that was injected. It is safe for concurrent use.
type Active struct {
	fault  Fault
	effect control.ActiveFault
}

// Fault returns the fault that was injected.
func (a *Active) Fault() Fault { return a.fault }

// String returns the fault's spelling, and the nodes that its target resolved to.
func (a *Active) String() string { return a.effect.String() }

// Nodes returns the nodes that the fault targeted or added, in order of id. It is empty while a trigger has not fired.
func (a *Active) Nodes() []int { return a.effect.Nodes() }

// InForce reports whether there is anything left to heal.
func (a *Active) InForce() bool { return a.effect.InForce() }

// Hits counts the requests and replies that a protocol fault has hit. For any other fault it is 1 once the fault has fired.
func (a *Active) Hits() int { return a.effect.Hits() }

// AwaitHits waits until Hits is at least n. If it times out, its error wraps ErrNoTraffic.
func (a *Active) AwaitHits(ctx context.Context, n int) error { return a.effect.AwaitHits(ctx, n) }

// Heal undoes this fault and no other, and may be called more than once. It returns when the
// links pass bytes again and the processes run. It does not wait for the nodes to rejoin,
// which another fault may prevent; use Cluster.AwaitHealthy for that.
//
// If it fails with an error other than ErrNoTraffic, the fault stays in force, and another call does what is left.
func (a *Active) Heal(ctx context.Context) error { return a.effect.Heal(ctx) }

// CheckTraffic returns an error that wraps ErrNoTraffic if the fault is still in force, and no traffic
// has run into it or triggered it so far. If a trigger fired but the injection failed, it returns that error.
func (a *Active) CheckTraffic() error { return a.effect.CheckTraffic() }
