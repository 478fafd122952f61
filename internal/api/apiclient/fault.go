package apiclient

import (
	"context"
	"slices"
	"sync"

	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

// fault implements control.ActiveFault for a fault that the server injected.
type fault struct {
	lease *Lease
	id    int64

	mu   sync.Mutex
	last api.Fault
}

// Inject asks the server to inject a fault. The server heals it when the lease ends, at the latest.
func (l *Lease) Inject(ctx context.Context, f control.Fault) (control.ActiveFault, error) {
	status, err := CallLease(ctx, l, api.CreateFault, api.Injection{Spelling: f.String()})
	if err != nil {
		return nil, err
	}
	return &fault{lease: l, id: status.ID, last: status}, nil
}

// update stores a status unless it is empty, as after a failed request, and returns the latest one.
func (f *fault) update(status api.Fault) api.Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	if status.ID != 0 {
		f.last = status
	}
	return f.last
}

func (f *fault) cached() api.Fault { return f.update(api.Fault{}) }

func (f *fault) fetch() api.Fault {
	status, _ := callOrFail(f.lease, api.GetFault, api.None{}, f.id)
	return f.update(status)
}

func (f *fault) String() string { return f.cached().Text }
func (f *fault) Nodes() []int   { return slices.Clone(f.fetch().Nodes) }
func (f *fault) InForce() bool  { return f.fetch().InForce && f.lease.held.Err() == nil }
func (f *fault) Hits() int      { return f.fetch().Hits }

func (f *fault) AwaitHits(ctx context.Context, n int) error {
	_, err := CallLease(ctx, f.lease, api.AwaitHits, api.None{}, f.id, int64(n))
	return err
}

// Heal ignores the cancellation of ctx, as it does in the server's process.
func (f *fault) Heal(ctx context.Context) error {
	if !f.cached().InForce {
		return nil
	}
	status, err := CallLease(context.WithoutCancel(ctx), f.lease, api.HealFault, api.None{}, f.id)
	f.update(status)
	return err
}

func (f *fault) CheckTraffic() error {
	_, err := callBounded(f.lease, api.CheckTraffic, api.None{}, f.id)
	return err
}
