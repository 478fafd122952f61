package chaos

import (
	"context"
	"errors"

	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

// ErrNoTraffic is wrapped by the error of Heal when nothing ran into a network or protocol
// fault, or its trigger never came, so that it showed nothing. The fault is healed all the same.
var ErrNoTraffic = errors.New("no traffic met the fault")

// Active is a fault that was injected. It is safe for concurrent use.
type Active struct {
	fault  Fault
	effect control.ActiveFault
}

// Fault returns what was injected.
func (a *Active) Fault() Fault { return a.fault }

func (a *Active) String() string { return a.effect.String() }

// Nodes returns the nodes that the fault struck or added, in order of id. It is empty until a trigger has fired.
func (a *Active) Nodes() []int { return a.effect.Nodes() }

// InForce reports whether there is anything left to heal.
func (a *Active) InForce() bool { return a.effect.InForce() }

// Hits counts the requests and replies that a protocol fault has struck. For any other fault it is 1 once that has fired.
func (a *Active) Hits() int { return a.effect.Hits() }

// AwaitHits returns once Hits is at least n. If it gives up, its error wraps ErrNoTraffic.
func (a *Active) AwaitHits(ctx context.Context, n int) error { return a.effect.AwaitHits(ctx, n) }

// Heal undoes this fault and no other, and may be repeated. It returns once the links
// pass bytes again and the processes run, as a node cannot get further while another
// fault keeps the quorum away. Cluster.AwaitHealthy waits for the rest.
func (a *Active) Heal(ctx context.Context) error { return a.effect.Heal(ctx) }

// CheckTraffic returns an error that wraps ErrNoTraffic if the fault is still in force, and nothing has
// run into it or triggered it so far. It also returns the error of a trigger that could not fire.
func (a *Active) CheckTraffic() error { return a.effect.CheckTraffic() }
