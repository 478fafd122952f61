// Package harness starts, observes and stops real Apache Kafka clusters.
//
// [Start] returns errors, and suits a TestMain or a program. Tests are shorter with
// package kafkatest, which wraps it. Package chaos breaks the cluster.
//
// Every connection between nodes, and from clients, passes through a link that a fault
// can switch. The methods of [Cluster] do not: no network fault touches them.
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

// handle is embedded under a name that is not exported.
type handle = control.Handle

// Cluster is a running cluster. It is safe for concurrent use. Every method that waits
// gives up after Config.Timeout, and at once if a node exits that no fault explains.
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
// unfenced, and no first produce, group join or transaction has to wait. ctx bounds only
// the start. After an error nothing is left; otherwise call Stop.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	config, err := config.resolve()
	if err != nil {
		return nil, err
	}
	recorder := timeline.NewRecorder(config.Log)
	nodes, err := control.Start(ctx, control.Options{
		Topology:    config.topology(),
		FormatFlags: config.formatFlags(),
		Metrics:     config.Metrics,
		Runtime:     string(config.Runtime),
		Version:     config.Kafka,
		Seed:        config.Seed,
		Timeout:     config.Timeout,
		Progress:    config.Progress,
		Timeline:    recorder,
		Note:        recorder.Note,
		Now:         recorder.Now,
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
	return newCluster(nodes, config, observer{nodes}.state, newChangeLog(recorder).record), nil
}

// newCluster starts polling the state, and passes each one to record before the watchers see it.
func newCluster(nodes control.View, config Config, observe func(context.Context) (State, error), record func(State)) *Cluster {
	c := &Cluster{handle: control.NewHandle(nodes), nodes: nodes, config: config, observe: observe}
	c.watching.Go(func() { c.poll(record) })
	return c
}

// Stop kills the nodes and removes everything. It may be repeated. Logs stay readable.
// Of a cluster from Attach it only ends the lease.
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

// ID is the cluster's id in Kafka.
func (c *Cluster) ID() string { return c.nodes.ID().String() }

// Bootstrap returns the brokers' addresses, for any client on this machine. They never change.
// As behind a load balancer, the brokers advertise other ones.
func (c *Cluster) Bootstrap() []string { return c.nodes.Bootstrap() }

// Network is the way in for clients in containers. Faults treat them as any other client.
type Network struct {
	// Name is the Docker network to join.
	Name string
	// Bootstrap holds the brokers' addresses on that network.
	Bootstrap []string
}

// Network returns the way in for containers, which only the docker runtime has.
func (c *Cluster) Network() (Network, error) {
	name, bootstrap := c.nodes.Network()
	if name == "" {
		return Network{}, fmt.Errorf("%w: containers cannot reach a cluster on the local runtime; set Config.Runtime to Docker", ErrInvalid)
	}
	return Network{Name: name, Bootstrap: bootstrap}, nil
}

// Context ends when the cluster is stopped, or when a node exits and no fault explains it.
// Its context.Cause then gives the node's complaint.
func (c *Cluster) Context() context.Context { return c.nodes.Alive() }

// Now reads the clock that every time in a history or a trace is on. It began with the cluster's start.
func (c *Cluster) Now() time.Duration { return c.nodes.Timeline().Now() }

// Note adds a line of your own to the timeline that a failure and its report show.
func (c *Cluster) Note(text string) { c.nodes.Timeline().Note(text) }

// Trace returns the clients' traffic that had not ended before a time. See Now.
func (c *Cluster) Trace(since time.Duration) wire.Trace { return c.nodes.Trace(since) }

// Log returns what a node has logged over all its restarts, or in a lease since that began.
// Beyond 16 MB the oldest lines are dropped.
func (c *Cluster) Log(node int) (string, error) {
	log, err := c.nodes.Log(node)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return log, nil
}

// Logs returns the log of every node that the cluster has had, by id.
func (c *Cluster) Logs() map[int]string { return c.nodes.Logs() }

// Usage is what a node's present process has used.
type Usage struct {
	// CPU is the processor time since the process started.
	CPU time.Duration
	// Memory is in bytes. Pages that nodes share are divided among them.
	Memory int64
}

// Usage measures a node that is running or paused.
func (c *Cluster) Usage(node int) (Usage, error) {
	process, err := c.nodes.Inspect(node)
	return Usage{CPU: process.CPU, Memory: process.Memory}, err
}

// Await returns once condition accepts the cluster's state. what names the condition in an error.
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
