package control

import (
	"context"
	"net"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/cluster/timeline"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
)

// View is a Cluster without the primitives of faults, and so what another process needs of it.
// Faults cross to the owner whole, as their spelling.
type View interface {
	Alive() context.Context
	Bound(ctx context.Context) (context.Context, context.CancelFunc)
	Await(ctx context.Context, what string, condition func(context.Context) error) error
	AwaitUsable(ctx context.Context) error
	Close() error

	ID() kraft.UUID
	Subnet() kraft.Subnet
	Topology() kraft.Topology
	Nodes() []NodeInfo
	Bootstrap() []string
	Network() (name string, addresses []string)
	Impediments() Impediments
	Timeline() *timeline.Recorder
	Inject(ctx context.Context, fault Fault) (ActiveFault, error)

	Log(id int) (string, error)
	Logs() map[int]string
	LogSince(id, position int) (text string, next int)
	Inspect(id int) (agent.Process, error)
	Trace(since time.Duration) wire.Trace
	Watch(watcher tap.Watcher) (stop func())

	Prober() *probe.Prober
	Dial(ctx context.Context, at probe.Address) (net.Conn, error)
	StartJob(ctx context.Context, job Job) (StartedJob, error)
	MakeDynamic()
}

// Trace returns the clients' traffic that had not ended before a time.
func (c *Cluster) Trace(since time.Duration) wire.Trace { return c.tap.Trace(since) }

// Watch tells a watcher of the clients' traffic as it passes.
func (c *Cluster) Watch(watcher tap.Watcher) (stop func()) { return c.tap.Watch(watcher) }

// Timeline is the cluster's clock, and its record of faults and events.
func (c *Cluster) Timeline() *timeline.Recorder { return c.options.Timeline }

// Fault is a valid fault. The process that runs the cluster applies it, and any other sends its spelling there.
type Fault interface {
	String() string
	Apply(ctx context.Context, to *Cluster) (ActiveFault, error)
}

// ActiveFault is a fault that was injected. Its methods are those of chaos.Active.
type ActiveFault interface {
	String() string
	Nodes() []int
	InForce() bool
	Hits() int
	AwaitHits(ctx context.Context, n int) error
	Heal(ctx context.Context) error
	CheckTraffic() error
}

// Inject applies a fault.
func (c *Cluster) Inject(ctx context.Context, fault Fault) (ActiveFault, error) {
	return fault.Apply(ctx, c)
}
