package control

import (
	"context"
	"net"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/agent"
	"github.com/kraftchaos/kraftchaos/internal/kraft"
	"github.com/kraftchaos/kraftchaos/internal/probe"
	"github.com/kraftchaos/kraftchaos/internal/tap"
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

// Impediments are what the faults in force do to traffic.
type Impediments struct {
	// Severed holds the pairs of nodes between which some traffic is stopped, in both orders.
	Severed map[[2]int]bool
	// Unreachable holds the nodes that clients are kept from.
	Unreachable map[int]bool
	Slowed      bool
	// Rule names a protocol fault that may keep a faultless client from being served.
	Rule string
}

// Impediments returns those of this moment.
func (c *Cluster) Impediments() Impediments {
	now := Impediments{Severed: map[[2]int]bool{}, Unreachable: map[int]bool{}, Slowed: c.Slowed(), Rule: c.tap.Obstacle()}
	nodes := c.Topology().Nodes
	for _, a := range nodes {
		now.Unreachable[a.ID] = !c.Reachable(a.ID)
		for _, b := range nodes {
			if c.Severed(a.ID, b.ID) {
				now.Severed[[2]int{a.ID, b.ID}] = true
			}
		}
	}
	return now
}
