package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// node is the state that survives restarts.
type node struct {
	id     int
	client string // the bootstrap address, for a broker
	log    logBuffer
	// changing is held while the node is started, stopped or signalled.
	changing sync.Mutex

	// The cluster's mutex guards these.
	kafka   *installed
	disk    int  // how often the disk was replaced
	run     *run // nil while down
	session session
	// downSince is when its last process ended.
	downSince time.Time
	// refuses is set once it is known to be fenced while down.
	refuses bool
}

func nodeDir(id int) string { return fmt.Sprintf("node-%d", id) }

// marker is the argument by which the agent finds the JVM that was launched in a folder.
func (c *Cluster) marker(dir string) string { return "-Dkraftchaos.node=" + c.name + "/" + dir }

// provision gives a node its storage and its client ports.
func (c *Cluster) provision(ctx context.Context, spec kraft.Node, kafka *installed, initialVoter bool) (err error) {
	n := &node{id: spec.ID, kafka: kafka}
	if err := c.format(ctx, spec, kafka, 0, initialVoter); err != nil {
		return err
	}
	if spec.Broker {
		if n.client, err = c.openClientPorts(spec.ID); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[spec.ID] = n
	return nil
}

// allNodes includes the nodes that have left the cluster.
func (c *Cluster) allNodes() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.nodes))
}

// specOf finds a member of the cluster. The caller holds the mutex.
func (c *Cluster) specOf(id int) *kraft.Node {
	if i := slices.IndexFunc(c.topology.Nodes, func(spec kraft.Node) bool { return spec.ID == id }); i >= 0 {
		return &c.topology.Nodes[i]
	}
	return nil
}

// node finds a node, even if it has left the cluster.
func (c *Cluster) node(id int) (*node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.nodes[id]; n != nil {
		return n, nil
	}
	var ids []int
	for _, spec := range c.topology.Nodes {
		ids = append(ids, spec.ID)
	}
	return nil, fmt.Errorf("there is no node %d; the cluster has %s", id, errmsg.Nodes(ids))
}

// Status is what a node's process is doing.
type Status string

// The statuses.
const (
	Running Status = "running"
	Paused  Status = "paused"
	Down    Status = "down"
)

// NodeInfo describes a member of the cluster.
type NodeInfo struct {
	kraft.Node
	Version string
	Status  Status
	// Client is a broker's address for clients on this machine.
	Client string
	// Directory identifies its metadata directory, as a dynamic quorum's voter set does.
	Directory kraft.UUID
}

// Nodes describes the members, in order of id.
func (c *Cluster) Nodes() []NodeInfo {
	c.mu.Lock()
	defer c.mu.Unlock()
	var infos []NodeInfo
	for _, spec := range c.topology.Nodes {
		n := c.nodes[spec.ID]
		if n == nil {
			continue // still being added
		}
		info := NodeInfo{
			Node: spec, Version: n.kafka.Version, Status: Down, Client: n.client,
			Directory: kraft.DirectoryID(spec.ID, n.disk, kraft.MetadataDir),
		}
		if n.run != nil {
			if info.Status = Running; n.run.paused {
				info.Status = Paused
			}
		}
		infos = append(infos, info)
	}
	return infos
}

// Logs returns the output of every node that the cluster ever had, over all its runs.
func (c *Cluster) Logs() map[int]string {
	logs := map[int]string{}
	for _, n := range c.allNodes() {
		logs[n.id] = n.log.String()
	}
	return logs
}

// LogEnds returns the position of the end of each node's log.
func (c *Cluster) LogEnds() map[int]int {
	ends := map[int]int{}
	for _, n := range c.allNodes() {
		ends[n.id] = n.log.end()
	}
	return ends
}

// TrimRecords discards the finished exchanges and the logs so far.
func (c *Cluster) TrimRecords() {
	c.tap.Trim()
	for _, n := range c.allNodes() {
		n.log.trim()
	}
}

// Log returns one node's output.
func (c *Cluster) Log(id int) (string, error) {
	n, err := c.node(id)
	if err != nil {
		return "", err
	}
	return n.log.String(), nil
}

// Inspect asks the kernel about a node's process.
func (c *Cluster) Inspect(id int) (agent.Process, error) {
	n, err := c.node(id)
	if err != nil {
		return agent.Process{}, err
	}
	c.mu.Lock()
	current := n.run
	c.mu.Unlock()
	var process agent.Process
	if current != nil && current.spare != nil {
		process, err = c.inspectSpare(current.spare)
	} else {
		process, err = c.site.Agent().Inspect(c.marker(nodeDir(id)))
	}
	if err != nil {
		return process, fmt.Errorf("node %d: %w", id, err)
	}
	return process, nil
}

// LogSince returns what a node has logged from a position on, and the position after that.
func (c *Cluster) LogSince(id, position int) (text string, next int) {
	n, err := c.node(id)
	if err != nil {
		return "", position
	}
	return n.log.read(position)
}
