package harness

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
)

// Lease asks for the use of a cluster that is already running.
type Lease struct {
	// Name is the one that "kraftchaos up" was given.
	Name string
	// Join lets others that join run beside this one. Faults are then refused.
	Join bool
	// Holder is shown to those who wait, as a test's name is. A holder that would wait
	// for itself, or for one whose name and a slash begin its own, is refused.
	Holder string
	// Log receives what the lease waits for, and then the cluster's timeline.
	Log io.Writer
}

// Attach waits for its turn on a running cluster, and returns that healed and healthy. ctx bounds only the wait.
// Stop ends the lease, as the death of this process does. The owner then heals its faults and deletes its topics.
func Attach(ctx context.Context, lease Lease) (*Cluster, error) {
	if err := socket.CheckName(lease.Name); err != nil {
		return nil, fmt.Errorf("%w: attach: %w", ErrInvalid, err)
	}
	leased, err := apiclient.Acquire(ctx, lease.Name, api.Holder{Name: lease.Holder, Join: lease.Join}, lease.Log)
	if err != nil {
		return nil, fmt.Errorf("lease a cluster: %w", err)
	}
	config, err := apiclient.Call(ctx, leased.Client, api.Route[api.None, Config](api.GetConfig), api.None{})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lease a cluster: %w", err), leased.Close())
	}
	config.Log = lease.Log
	observe := func(ctx context.Context) (State, error) {
		return apiclient.CallLease(ctx, leased, api.Route[api.None, State](api.GetState), api.None{})
	}
	// The process that runs the cluster records its changes.
	return newCluster(leased, config, observe, func(State) {}), nil
}
