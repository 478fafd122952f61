package control

import (
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
)

// spares is a cluster's pool of spare JVMs. It is empty until a node first goes down, so a test that restarts none pays nothing.
// It has one for each node that is down.
type spares struct {
	// kafka is what they run, or nil if the cluster has none. It and wanted are set before any node starts.
	kafka  *installed
	wanted chan struct{}

	// mu is held during a launch, so that take waits for it.
	mu   sync.Mutex
	idle []*spare
	// ahead keeps one even while no node is down. It is set while outages are too short to warm one in.
	ahead bool
}

// enableSpares does nothing for a cluster that could tell a spare from a new JVM: through
// the JVM's own meters, or through an agent or a plug-in, which would see the throwaway server.
func (c *Cluster) enableSpares(kafka *installed) {
	observed := c.options.Metrics || c.options.Added.Digest != "" || hasReporter(c.topology.Settings)
	if c.options.ColdStarts || c.training || observed || strings.Contains(c.site.Dir(), ",") {
		return
	}
	c.spares.kafka, c.spares.wanted = kafka, make(chan struct{}, 1)
	c.watchers.Go(c.keepSpares)
}

// hasReporter reports whether a node has a plug-in that would miss the static meters, which go with the throwaway server's.
func hasReporter(properties map[string]string) bool {
	return properties["kafka.metrics.reporters"] != "" || properties["metric.reporters"] != ""
}

// storageOf returns the folder that a node's paths begin with. It is the same in a spare, which works in a folder of its own, as in a new JVM.
func (c *Cluster) storageOf(id int) string {
	if c.spares.kafka == nil {
		return ""
	}
	return path.Join(c.site.Dir(), nodeDir(id))
}

func (p *spares) replenish() {
	select {
	case p.wanted <- struct{}{}:
	default:
	}
}

// take returns the oldest spare for a node that has been down since a time, or nil if it must start in a new JVM.
func (p *spares) take(kafka *installed, properties map[string]string, downSince time.Time) *spare {
	if kafka != p.kafka || hasReporter(properties) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle = slices.DeleteFunc(p.idle, (*spare).ended); len(p.idle) == 0 {
		p.ahead = p.ahead || !downSince.IsZero()
		return nil
	}
	taken := p.idle[0]
	p.ahead = !taken.output.isWarm() || time.Since(downSince) < taken.output.warmAt.Sub(taken.launched)
	p.idle = slices.Delete(p.idle, 0, 1)
	return taken
}

// keepSpares warms one spare at a time, which loads the machine no more than one node's cold start does.
// It ends when a warm-up fails, as it will on a Kafka or a JVM that Spare.java does not fit.
func (c *Cluster) keepSpares() {
	for {
		select {
		case <-c.alive.Done():
			return
		case <-c.spares.wanted:
		}
		if err := c.addSpare(); err != nil {
			if c.alive.Err() == nil {
				c.options.Timeline.Note("nodes restart in new JVMs from now on, because a spare one failed: " + err.Error())
			}
			return
		}
	}
}

// addSpare launches a spare if one is missing, and returns once that is warm.
func (c *Cluster) addSpare() error {
	c.yieldToStartingNodes()
	s, err := c.launchMissingSpare()
	if s == nil {
		return err
	}
	defer c.spares.replenish()
	if err := s.awaitWarm(c.alive); err != nil && !s.stopped.Load() {
		return err
	}
	return nil
}

// startLimit ends the wait for a node that a fault keeps from starting.
const startLimit = 3 * time.Second

func (c *Cluster) yieldToStartingNodes() {
	for _, n := range c.allNodes() {
		c.mu.Lock()
		current := n.run
		c.mu.Unlock()
		if current == nil {
			continue
		}
		select {
		case <-current.serving:
		case <-current.reaped:
		case <-time.After(startLimit - time.Since(current.began)):
		}
	}
}

func (c *Cluster) launchMissingSpare() (*spare, error) {
	c.mu.Lock()
	down := 0
	for _, spec := range c.topology.Nodes {
		if c.holdsOf(spec.ID)[KeepDown] && !hasReporter(spec.Settings) {
			down++
		}
	}
	c.mu.Unlock()
	p := &c.spares
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ahead {
		down = max(down, 1)
	}
	if p.idle = slices.DeleteFunc(p.idle, (*spare).ended); len(p.idle) >= down {
		return nil, nil
	}
	s, err := c.launchSpare(p.kafka)
	if err == nil {
		p.idle = append(p.idle, s)
	}
	return s, err
}

// InspectSpares asks the kernel about the spares that are warm and wait for a node.
func (c *Cluster) InspectSpares() (processes []agent.Process, _ error) {
	c.spares.mu.Lock()
	defer c.spares.mu.Unlock()
	for _, s := range c.spares.idle {
		if s.output.isWarm() && !s.ended() {
			process, err := c.inspectSpare(s)
			if err != nil {
				return nil, err
			}
			processes = append(processes, process)
		}
	}
	return processes, nil
}
