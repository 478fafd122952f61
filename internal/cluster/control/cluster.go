// Package control runs a cluster's nodes, and offers the primitives that faults are made of:
// hold a node down, switch links, change a disk. They take and return plain data.
package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/cluster/timeline"
	"github.com/kraftchaos/kraftchaos/internal/proxy/links"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Options describes a cluster to start.
type Options struct {
	Timeline *timeline.Recorder
	Topology kraft.Topology
	// FormatFlags are passed to Kafka's storage tool.
	FormatFlags []string
	// Metrics makes the nodes serve their JMX beans.
	Metrics bool
	Added   Added
	// ColdStarts keeps no spare JVMs.
	ColdStarts bool
	// Runtime and Version may be empty, to choose automatically.
	Runtime, Version string
	Seed             uint64
	// Timeout bounds each wait.
	Timeout  time.Duration
	Progress io.Writer
	// Port is the bootstrap port of node 1; the other nodes use the ports after it. 0 picks free ports.
	Port int
}

// ErrStopped ends every wait on a closed cluster.
var ErrStopped = errors.New("the cluster was stopped")

// Cluster is a set of launched nodes with their links and client ports.
type Cluster struct {
	options Options
	name    string
	runtime runtime.Runtime
	cache   *cache.Cache
	site    runtime.Site
	tap     *tap.Tap
	prober  *probe.Prober
	apps    apps
	spares  spares
	// training makes the nodes list the classes they load, for an archive that does not exist yet.
	training     bool
	loginsStored atomic.Bool

	alive context.Context
	fail  context.CancelCauseFunc
	// launching is read-locked around each launch, so that no JVM starts after Close.
	launching sync.RWMutex
	watchers  sync.WaitGroup
	closeOnce func() error

	// ports is held while the rules or the client ports change, which takes calls to the agent. Lock it before mu.
	ports sync.Mutex
	// droppedDials counts the dials of clients that each rule has left unanswered. ports guards it.
	droppedDials map[links.RuleID]int
	// appDoors has the endpoint behind each door from firstAppDoor on, or zero for a free one. A change needs both ports and mu.
	appDoors []tap.Endpoint
	// mu is never held across a call to the agent or the runtime, so readers do not wait for either.
	mu        sync.Mutex
	topology  kraft.Topology
	nodes     map[int]*node
	installed map[string]*installed
	holds     map[HoldID]hold
	rules     map[links.RuleID]links.Rule
	random    *mathrand.Rand
	lastID    int
	lastHeal  time.Time
}

// Start launches a cluster's nodes. It does not wait for them; see AwaitUsable.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	cached, err := cache.Open(options.Progress)
	if err != nil {
		return nil, err
	}
	c, kafka, err := openFirst(ctx, options, cached)
	if err != nil {
		return nil, err
	}
	options.Timeline.Note(fmt.Sprintf("starting Kafka %s on the %s runtime (%s)", kafka.Version, c.Runtime(), kafka.Origin))
	if err := c.launch(ctx, kafka); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func newCluster(options Options, chosen runtime.Runtime, cached *cache.Cache) *Cluster {
	c := &Cluster{
		options:   options,
		name:      strings.ToLower(rand.Text()[:8]),
		runtime:   chosen,
		cache:     cached,
		topology:  options.Topology,
		random:    mathrand.New(mathrand.NewPCG(options.Seed, 0)),
		nodes:     map[int]*node{},
		installed: map[string]*installed{},
		holds:     map[HoldID]hold{},
		rules:     map[links.RuleID]links.Rule{},
	}
	c.droppedDials = map[links.RuleID]int{}
	c.alive, c.fail = context.WithCancelCause(context.Background())
	c.closeOnce = sync.OnceValue(c.close)
	c.tap = tap.New(tap.Options{Dial: c.dialClientLink, EntrancePort: c.entrancePort, Now: options.Timeline.Now, Seed: options.Seed})
	c.prober = probe.New(c.Dial)
	return c
}

func (c *Cluster) openSite(ctx context.Context) (err error) {
	if c.site, err = c.runtime.Open(ctx, c.name, c.enter); err != nil {
		return err
	}
	c.watchers.Go(c.watchSite)
	return nil
}

func (c *Cluster) launch(ctx context.Context, kafka runtime.Kafka) error {
	if err := c.createSecrets(); err != nil {
		return err
	}
	ready, err := c.prepare(ctx, kafka)
	if err != nil {
		return err
	}
	if err := cmp.Or(c.connect(), c.copyJars()); err != nil {
		return err
	}
	// Formatting may have to run the tool, and a node that started meanwhile would wait for its peers.
	for _, spec := range c.topology.Nodes {
		if err := c.provision(ctx, spec, ready, spec.Controller); err != nil {
			return err
		}
	}
	c.enableSpares(ready)
	var launches errgroup.Group
	for _, n := range c.nodes {
		if c.needsCommittedVoters(n.id) {
			c.watchers.Go(func() { c.startAfterFirstCommit(n) })
		} else {
			launches.Go(func() error { return c.reconcile(ctx, n) })
		}
	}
	return launches.Wait()
}

func (c *Cluster) watchSite() {
	select {
	case <-c.alive.Done():
	case <-c.site.Lost():
		c.fail(errSiteLost)
	}
}

var errSiteLost = errmsg.New(errors.New("the sidecar container ended, and every node with it")).
	Try("check that the container engine is running and has memory to spare")

// AwaitUsable returns once every broker is unfenced and would serve any first request at once.
func (c *Cluster) AwaitUsable(ctx context.Context) error {
	ctx, cancel := c.Bound(ctx)
	defer cancel()
	brokers := c.Topology().Brokers()
	if err := c.prober.AwaitBrokers(ctx, brokers); err != nil {
		return err
	}
	if err := c.prober.AwaitWarm(ctx, brokers); err != nil {
		return err
	}
	return c.awaitLogins(ctx, brokers)
}

// Bound limits a wait to the cluster's timeout, and ends it when the cluster fails or stops.
func (c *Cluster) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, unlink := await.Either(ctx, c.alive)
	ctx, cancel := await.Within(ctx, c.options.Timeout)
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

// Alive ends, with the cause, when a node exits unplanned or the cluster is closed.
func (c *Cluster) Alive() context.Context { return c.alive }

// Prober sends requests to single nodes.
func (c *Cluster) Prober() *probe.Prober { return c.prober }

// Runtime names the runtime in use.
func (c *Cluster) Runtime() string { return c.runtime.Name() }

// Subnet is the cluster's loopback range.
func (c *Cluster) Subnet() kraft.Subnet { return c.site.Subnet() }

// Topology returns the current nodes and their settings.
func (c *Cluster) Topology() kraft.Topology {
	c.mu.Lock()
	defer c.mu.Unlock()
	topology := c.topology
	topology.Nodes = slices.Clone(topology.Nodes)
	return topology
}

// Close kills every node and removes everything. It is idempotent.
func (c *Cluster) Close() error { return c.closeOnce() }

func (c *Cluster) close() (err error) {
	c.fail(ErrStopped)
	c.launching.Lock()
	if c.site != nil {
		err = c.site.Close()
	}
	c.launching.Unlock()
	c.tap.Close()
	c.prober.Close()
	c.watchers.Wait()
	if !c.training {
		c.runtime.Close()
	}
	return err
}

// Pick chooses one of the ids at random. The same seed gives the same choices.
func (c *Cluster) Pick(ids []int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return ids[c.random.IntN(len(ids))]
}

// Reseed makes the random choices from now on those of a cluster that started with that seed.
func (c *Cluster) Reseed(seed uint64) {
	c.tap.Reseed(seed)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.random = mathrand.New(mathrand.NewPCG(seed, 0))
}

func (c *Cluster) nextID() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	return c.lastID
}

// Dial connects directly to a node, bypassing the links.
func (c *Cluster) Dial(ctx context.Context, at probe.Address) (net.Conn, error) {
	return c.site.Dial(ctx, c.site.Subnet().Real(at.Node, at.Listener))
}
