package apiclient

import (
	"context"
	"slices"
	"sync"

	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

// Fault is one that the owner injected for this lease. Its methods are those of chaos.Active.
type Fault struct {
	cluster *Cluster

	mu   sync.Mutex
	last FaultStatus
}

// Inject has the owner inject a fault, which it heals at the lease's end if nobody has.
func (c *Cluster) Inject(ctx context.Context, fault control.Fault) (control.ActiveFault, error) {
	status, err := Inject.Call(ctx, c, fault.String())
	if err != nil {
		return nil, err
	}
	return &Fault{cluster: c, last: status}, nil
}

// keep returns the latest status, which is this one unless its call failed.
func (f *Fault) keep(status FaultStatus) FaultStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	if status.Number != 0 {
		f.last = status
	}
	return f.last
}

func (f *Fault) number() int { return f.keep(FaultStatus{}).Number }

func (f *Fault) status() FaultStatus {
	status, _ := get(f.cluster, Status, f.number())
	return f.keep(status)
}

func (f *Fault) String() string { return f.keep(FaultStatus{}).Text }

// Nodes returns those that the fault struck or added.
func (f *Fault) Nodes() []int { return slices.Clone(f.status().Nodes) }

// InForce reports whether there is anything left to heal.
func (f *Fault) InForce() bool { return f.status().InForce && f.cluster.held.Err() == nil }

// Hits counts what the fault has struck.
func (f *Fault) Hits() int { return f.status().Hits }

// AwaitHits returns once Hits is at least n.
func (f *Fault) AwaitHits(ctx context.Context, n int) error {
	_, err := AwaitHits.Call(ctx, f.cluster, Hits{f.number(), n})
	return err
}

// Heal undoes the fault. As in the owner's process, ctx does not cut it short.
func (f *Fault) Heal(ctx context.Context) error {
	if !f.keep(FaultStatus{}).InForce {
		return nil
	}
	status, err := Heal.Call(context.WithoutCancel(ctx), f.cluster, f.number())
	f.keep(status)
	return err
}

// CheckTraffic returns an error if the fault is in force, and nothing has run into it.
func (f *Fault) CheckTraffic() error {
	_, err := CheckTraffic.Call(context.Background(), f.cluster, f.number())
	return err
}
