package kafkatest

import (
	"fmt"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
)

// Active is a fault that was injected.
type Active struct {
	k      *Cluster
	active *chaos.Active
}

// Inject fires a fault, and returns once its effect is observed, or its trigger is armed. Healing it is optional.
func (k *Cluster) Inject(fault chaos.Fault) *Active {
	k.t.Helper()
	active, err := k.session.Inject(k.Context(), fault)
	k.must(err)
	return &Active{k, active}
}

// Heal undoes this fault and no other. It is idempotent. It fails the test as inconclusive
// if no traffic ran into a network or protocol fault, or if a trigger never fired.
func (a *Active) Heal() {
	a.k.t.Helper()
	a.k.must(a.active.Heal(a.k.Context()))
}

// Hits counts the requests and replies that a protocol fault has affected. For other faults it is 1 once the fault has fired.
func (a *Active) Hits() int { return a.active.Hits() }

// AwaitHits returns once Hits is at least n. Call it with 1 to wait until a trigger has fired.
func (a *Active) AwaitHits(n int) {
	a.k.t.Helper()
	a.k.must(a.active.AwaitHits(a.k.Context(), n))
}

// Nodes returns the nodes that the fault affected or added, in order of id.
func (a *Active) Nodes() []int { return a.active.Nodes() }

// Node returns the one node that the fault affected or added.
func (a *Active) Node() int {
	a.k.t.Helper()
	nodes := a.Nodes()
	if len(nodes) != 1 {
		a.k.must(fmt.Errorf("%w: %s is not about exactly one node; call Nodes", harness.ErrInvalid, a.active))
	}
	return nodes[0]
}

// HealAll heals every fault that is in force, the latest first.
func (k *Cluster) HealAll() {
	k.t.Helper()
	k.must(k.session.HealAll(k.Context()))
}
