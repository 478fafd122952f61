package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// run is one process of a node.
type run struct {
	process runtime.Process
	// spare is nil if the JVM was launched for the node.
	spare   *spare
	began   time.Time
	logFrom int
	// serving is closed once Kafka has logged that it has started.
	serving <-chan struct{}
	// reaped is closed once the process has exited and the node is marked as down.
	reaped chan struct{}

	// The cluster's mutex guards these.
	planned bool
	paused  bool
	// unpaused ends when the process is paused. A resumed one gets a new context.
	unpaused       context.Context
	cancelUnpaused context.CancelFunc
}

// WhileRunning returns a context that also ends when a node is paused.
func (c *Cluster) WhileRunning(ctx context.Context, id int) (context.Context, context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.nodes[id]; n != nil && n.run != nil {
		return await.Either(ctx, n.run.unpaused)
	}
	return context.WithCancel(ctx)
}

// markPaused records what a signal is about to do. The caller holds the cluster's mutex.
func (r *run) markPaused(paused bool) {
	if r.paused = paused; paused {
		r.cancelUnpaused()
	} else {
		r.unpaused, r.cancelUnpaused = context.WithCancel(context.Background())
	}
}

// startNode launches a node's process. The caller holds n.changing.
func (c *Cluster) startNode(ctx context.Context, n *node) error {
	c.mu.Lock()
	kafka, downSince, mayHaveLostItsVote := n.kafka, n.downSince, c.topology.Dynamic && c.specOf(n.id).Controller
	properties := c.topology.Properties(*c.specOf(n.id), kraft.Placement{
		Subnet: c.Subnet(), Client: c.tap.Address(home(n.id)), Container: c.containerAddress(home(n.id)), Dir: c.storageOf(n.id),
	})
	c.mu.Unlock()

	encoded := kraft.Encode(properties)
	files := []agent.File{{Path: nodeDir(n.id) + "/" + propertiesFile, Data: encoded}}
	if mayHaveLostItsVote {
		files = append(files, c.clearLostVote(n.id)...)
	}
	started := &run{began: time.Now(), logFrom: n.log.end(), serving: n.log.awaitText("Kafka Server started"), reaped: make(chan struct{})}
	var err error
	if started.spare = c.spares.take(kafka, properties, downSince); started.spare != nil {
		started.process, err = started.spare.process, c.adopt(ctx, started.spare, n, encoded, files)
	} else {
		started.process, err = c.launchNode(ctx, n, kafka, files)
	}
	if err != nil {
		return fmt.Errorf("start node %d: %w", n.id, err)
	}
	c.mu.Lock()
	started.markPaused(false)
	n.run, n.refuses = started, false
	c.mu.Unlock()
	go c.watchRun(n, started)
	c.spares.replenish()
	c.ports.Lock()
	defer c.ports.Unlock()
	return c.syncPorts(n)
}

// launchNode starts a node in a new JVM.
func (c *Cluster) launchNode(ctx context.Context, n *node, kafka *installed, files []agent.File) (runtime.Process, error) {
	dir := nodeDir(n.id)
	launch := runtime.Launch{Kafka: kafka.Kafka, Dir: dir, Hosts: c.Subnet().Hosts(n.id), Output: &n.log, Arguments: kafka.flags(c.marker(dir))}
	if c.training {
		launch.Arguments = append(launch.Arguments, "-XX:DumpLoadedClassList="+classListFile)
	}
	files = slices.Concat(files, c.addMainClass(n.id, kafka, &launch), []agent.File{kafka.logging(dir, "INFO")})
	return c.launchJVM(ctx, launch, files...)
}

// gaveUpRegistering is what a starting broker logs before it exits because there is no quorum.
const gaveUpRegistering = "unable to register with the controller quorum"

// watchRun fails the cluster if a process ends and no fault explains it.
func (c *Cluster) watchRun(n *node, ended *run) {
	<-ended.process.Done()
	output := n.log.since(ended.logFrom)

	c.mu.Lock()
	inForce := len(c.holds)+len(c.rules) > 0
	blockedByFault := (inForce || c.lastHeal.After(ended.began)) && strings.Contains(output, gaveUpRegistering)
	planned := ended.planned || c.holdsOf(n.id)[MayExit]
	neverBegan := ended.spare != nil && !ended.spare.output.isWarm()
	if !planned && !blockedByFault && !neverBegan {
		c.fail(c.unplannedExit(n.id, ended, output))
	}
	n.run, n.downSince = nil, time.Now()
	c.mu.Unlock()
	c.closePorts(n)
	close(ended.reaped)

	if planned || c.alive.Err() != nil {
		return
	}
	if !neverBegan {
		c.options.Timeline.Note(fmt.Sprintf("node %d exited because a fault kept it from registering; it starts again after a heal", n.id))
	}
	if neverBegan || !inForce {
		if err := c.reconcile(c.alive, n); err != nil {
			c.fail(err)
		}
	}
}

func (c *Cluster) unplannedExit(id int, ended *run, output string) error {
	select {
	case <-c.site.Lost():
		return errSiteLost
	default:
	}
	exit, after := ended.process.Exit(), time.Since(ended.began).Round(100*time.Millisecond)
	how, next := fmt.Sprintf("exited with code %d", exit.Code), "check the settings that this node was given, and read its log"
	switch {
	case exit.OutOfMemory:
		how, next = "was killed for lack of memory", "give the container engine more memory, or lower Config.Brokers"
	case exit.Code == runtime.KilledCode:
		how, next = "was killed from outside", "check whether the machine ran out of memory"
	}
	return errmsg.New(fmt.Errorf("node %d %s after %s, and no fault explains it", id, how, after)).
		With("it said", exitReason(output)).Try(next)
}

// stopNode ends a node's process, if it has one, and reports whether a graceful stop
// had to be cut short. With no grace period it kills at once. The caller holds n.changing.
func (c *Cluster) stopNode(ctx context.Context, n *node, grace time.Duration) (forced bool, err error) {
	c.mu.Lock()
	stopping := n.run
	if stopping != nil {
		stopping.planned = true
	}
	c.mu.Unlock()
	if stopping == nil {
		return false, nil
	}
	if stopping.spare != nil {
		stopping.spare.stopped.Store(true)
	}
	if grace > 0 {
		if err := stopping.process.Signal(runtime.Terminate); err != nil {
			return false, fmt.Errorf("stop node %d: %w", n.id, err)
		}
		select {
		case <-stopping.reaped:
			return false, nil
		case <-time.After(grace):
		case <-ctx.Done():
		}
	}
	if err := kill(stopping.process, stopping.reaped); err != nil {
		return false, fmt.Errorf("kill node %d: %w", n.id, err)
	}
	return grace > 0, context.Cause(ctx)
}

// setPaused signals a node, and waits until the kernel shows it. The caller holds n.changing.
func (c *Cluster) setPaused(ctx context.Context, n *node, current *run, paused bool) error {
	signal := runtime.Resume
	if paused {
		signal = runtime.Pause
	}
	c.mu.Lock()
	current.markPaused(paused)
	c.mu.Unlock()
	if err := current.process.Signal(signal); err != nil {
		return fmt.Errorf("signal node %d: %w", n.id, err)
	}
	return c.Await(ctx, fmt.Sprintf("node %d to react to SIG%s", n.id, signal), func(context.Context) error {
		select {
		case <-current.reaped:
			return context.Cause(c.alive)
		default:
		}
		process, err := c.Inspect(n.id)
		if err == nil && process.Stopped != paused {
			return errors.New("not all of its threads have changed state")
		}
		return err
	})
}
