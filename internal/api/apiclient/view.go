package apiclient

import (
	"context"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
)

var _ control.View = (*Cluster)(nil)

// Alive ends with the lease, and with the cluster.
func (c *Cluster) Alive() context.Context { return c.alive }

// Bound limits a wait to the cluster's timeout and to Alive.
func (c *Cluster) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, unlink := await.Either(ctx, c.alive)
	ctx, cancel := await.Within(ctx, c.grant.Timeout)
	return ctx, func() {
		cancel()
		unlink()
	}
}

// Await waits for a condition within Bound.
func (c *Cluster) Await(ctx context.Context, what string, condition func(context.Context) error) error {
	ctx, cancel := c.Bound(ctx)
	defer cancel()
	return await.For(ctx, what, condition)
}

// AwaitUsable implements control.View.
func (c *Cluster) AwaitUsable(ctx context.Context) error {
	_, err := AwaitUsable.Call(ctx, c, None{})
	return err
}

// ID implements control.View.
func (c *Cluster) ID() kraft.UUID { return c.grant.ID }

// Subnet implements control.View.
func (c *Cluster) Subnet() kraft.Subnet { return c.grant.Subnet }

// Prober reaches the nodes through the owner.
func (c *Cluster) Prober() *probe.Prober { return c.prober }

func (c *Cluster) describe() Shape {
	shape, ok := get(c, Describe, None{})
	c.mu.Lock()
	defer c.mu.Unlock()
	if ok {
		c.shape = shape
	}
	return c.shape
}

// Topology implements control.View.
func (c *Cluster) Topology() kraft.Topology { return c.describe().Topology }

// Nodes implements control.View.
func (c *Cluster) Nodes() []control.NodeInfo { return slices.Clone(c.describe().Nodes) }

// Bootstrap implements control.View.
func (c *Cluster) Bootstrap() []string { return slices.Clone(c.describe().Bootstrap) }

// Network implements control.View.
func (c *Cluster) Network() (name string, addresses []string) {
	shape := c.describe()
	return shape.Network, slices.Clone(shape.NetworkBootstrap)
}

// Impediments implements control.View.
func (c *Cluster) Impediments() control.Impediments {
	impediments, _ := get(c, Impediments, None{})
	return impediments
}

// Log implements control.View.
func (c *Cluster) Log(id int) (string, error) { return Log.Call(context.Background(), c, id) }

// Logs implements control.View.
func (c *Cluster) Logs() map[int]string {
	logs, _ := get(c, Logs, None{})
	return logs
}

// LogSince implements control.View.
func (c *Cluster) LogSince(id, position int) (text string, next int) {
	if part, ok := get(c, LogSince, LogPosition{id, position}); ok {
		return part.Text, part.Next
	}
	return "", position
}

// Inspect implements control.View.
func (c *Cluster) Inspect(id int) (agent.Process, error) {
	return Inspect.Call(context.Background(), c, id)
}

// Trace says of what it cannot get that it was forgotten, so that no check holds for want of traffic.
func (c *Cluster) Trace(since time.Duration) wire.Trace {
	if trace, ok := get(c, Trace, since); ok {
		return trace
	}
	return wire.Trace{Thinned: time.Since(c.started), Forgotten: time.Since(c.started)}
}

// MakeDynamic implements control.View.
func (c *Cluster) MakeDynamic() { get(c, MakeDynamic, None{}) }
