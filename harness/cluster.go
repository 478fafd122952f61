// Package harness starts, observes and stops real Apache Kafka clusters.
//
// [Start] returns errors, and suits a TestMain or a program. Tests are shorter with
// package kafkatest, which wraps it. Package chaos breaks the cluster.
//
// Every connection between nodes, and from clients, passes through a proxy that faults control.
// The methods of [Cluster] bypass the proxies, so network faults do not affect them.
package harness

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/timeline"
)

// handle lets Cluster embed a control.Handle without exporting a field.
type handle = control.Handle

// Cluster is a running cluster. It is safe for concurrent use. Every method that waits
// gives up after Config.Timeout, or at once if a node exits unexpectedly.
type Cluster struct {
	handle
	nodes  control.View
	config Config
	// observe fetches the state. It cannot be part of control.View, because State belongs to this package.
	observe  func(context.Context) (State, error)
	watching sync.WaitGroup
	watchers sync.Map // keyed by *func(State)
}

// Start returns a cluster that is ready for use: the quorum has a leader, every broker is
// unfenced, and the first produce, group join and transaction succeed without delay. ctx bounds
// only the start. On error, Start cleans up after itself; otherwise the caller must call Stop.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	config, err := config.resolve()
	if err != nil {
		return nil, err
	}
	added, err := config.additions().Load()
	if err != nil {
		return nil, err
	}
	cold, _ := coldStarts() // resolve has checked it.
	recorder := timeline.NewRecorder(config.Log)
	nodes, err := control.Start(ctx, control.Options{
		Topology:    config.topology(),
		FormatFlags: config.formatFlags(),
		Metrics:     config.Metrics,
		Added:       added,
		ColdStarts:  cold,
		Runtime:     string(config.Runtime),
		Version:     config.Kafka,
		Seed:        config.Seed,
		Timeout:     config.Timeout,
		Progress:    config.Progress,
		Timeline:    recorder,
		Port:        config.Port,
	})
	if err != nil {
		return nil, fmt.Errorf("start cluster: %w", err)
	}
	if err := nodes.AwaitUsable(ctx); err != nil {
		return nil, &StartError{Err: errors.Join(fmt.Errorf("start cluster: %w", err), nodes.Close()), Logs: nodes.Logs()}
	}
	config.Runtime, config.Kafka = Runtime(nodes.Runtime()), nodes.Nodes()[0].Version
	recorder.Note("cluster ready")
	changes := newChangeLog(recorder)
	return newCluster(nodes, config, observer{nodes}.state, func(state State) {
		changes.record(state)
		nodes.RefuseAtFenced(state.Fenced)
	}), nil
}

// newCluster starts polling the state, and passes each one to record before the watchers see it.
func newCluster(nodes control.View, config Config, observe func(context.Context) (State, error), record func(State)) *Cluster {
	c := &Cluster{handle: control.NewHandle(nodes), nodes: nodes, config: config, observe: observe}
	c.watching.Go(func() { c.poll(record) })
	return c
}

// Stop kills the nodes and removes everything. It is idempotent, and the logs stay readable.
// On an attached cluster, Stop only releases the lease.
func (c *Cluster) Stop() error {
	err := c.nodes.Close()
	c.watching.Wait()
	c.nodes.Timeline().Mute()
	if err != nil {
		return fmt.Errorf("stop cluster: %w", err)
	}
	return nil
}

// Config returns the config with its defaults filled in, and the runtime and release that were started.
func (c *Cluster) Config() Config { return c.config }

// ID returns Kafka's cluster id.
func (c *Cluster) ID() string { return c.nodes.ID().String() }

// Bootstrap returns the brokers' addresses, for any client on this machine. They never change.
// The brokers advertise different addresses, as they would behind a load balancer.
func (c *Cluster) Bootstrap() []string { return c.nodes.Bootstrap() }

// Network tells clients in containers how to reach the cluster. Faults affect them like any other client.
type Network struct {
	// Name is the Docker network to join.
	Name string
	// Bootstrap holds the brokers' addresses on that network.
	Bootstrap []string
}

// Network returns the Docker network for clients in containers. It needs the docker runtime.
func (c *Cluster) Network() (Network, error) {
	name, bootstrap := c.nodes.Network()
	if name == "" {
		return Network{}, fmt.Errorf("%w: containers cannot reach a cluster on the local runtime; set Config.Runtime to Docker", ErrInvalid)
	}
	return Network{Name: name, Bootstrap: bootstrap}, nil
}

// Context ends when the cluster is stopped, or when a node exits unexpectedly.
// In that case, context.Cause includes the error from the node's log.
func (c *Cluster) Context() context.Context { return c.nodes.Alive() }

// Now returns the time since the cluster began to start. All times in a history or a trace use this clock.
func (c *Cluster) Now() time.Duration { return c.nodes.Timeline().Now() }

// Note adds a line to the timeline, which appears in failure messages and reports.
func (c *Cluster) Note(text string) { c.nodes.Timeline().Note(text) }

// Trace returns the clients' traffic that was in progress at the given time or came later. See Now.
func (c *Cluster) Trace(since time.Duration) wire.Trace { return c.nodes.Trace(since) }

// Log returns a node's log across all its restarts. On an attached cluster, it starts where the lease began.
// Beyond 16 MB, the oldest lines are dropped.
func (c *Cluster) Log(node int) (string, error) {
	log, err := c.nodes.Log(node)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return log, nil
}

// Logs returns the log of every node that the cluster has had, by id.
func (c *Cluster) Logs() map[int]string { return c.nodes.Logs() }

// Usage is the resource usage of a node's current process.
type Usage struct {
	// CPU is the processor time since the node last started.
	CPU time.Duration
	// Memory is in bytes. Pages that nodes share are divided among them.
	Memory int64
}

// Usage measures a node that is running or paused.
func (c *Cluster) Usage(node int) (Usage, error) {
	process, err := c.nodes.Inspect(node)
	return Usage{CPU: process.CPU, Memory: process.Memory}, err
}

// Await returns once condition returns nil for the cluster's state. what describes the condition in error messages.
func (c *Cluster) Await(ctx context.Context, what string, condition func(State) error) error {
	return c.nodes.Await(ctx, what, func(ctx context.Context) error {
		state, err := c.State(ctx)
		if err == nil {
			err = condition(state)
		}
		return err
	})
}

// AwaitHealthy returns once the state is healthy, and the brokers are as ready as after Start.
func (c *Cluster) AwaitHealthy(ctx context.Context) error {
	if err := c.Await(ctx, "full health", State.Health); err != nil {
		return err
	}
	return c.nodes.AwaitUsable(ctx)
}
