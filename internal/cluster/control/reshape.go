package control

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
)

// Install prepares a version of Kafka for Reconfigure, and returns its exact release.
func (c *Cluster) Install(ctx context.Context, version string) (string, error) {
	kafka, err := c.install(ctx, version)
	if err != nil {
		return "", err
	}
	return kafka.Version, nil
}

// Change describes changes that take effect at a node's next start.
type Change struct {
	// Settings are added to the node's own.
	Settings map[string]string
	// Version, if set, replaces the node's Kafka.
	Version string
	// Wipe replaces the node's storage with a freshly formatted one.
	Wipe bool
}

// Reconfigure changes a node that is held down.
func (c *Cluster) Reconfigure(ctx context.Context, id int, change Change) error {
	n, err := c.requireDown(id)
	if err != nil {
		return err
	}
	var kafka *installed
	if change.Version != "" {
		if kafka, err = c.install(ctx, change.Version); err != nil {
			return err
		}
	}
	c.mu.Lock()
	if kafka != nil {
		n.kafka = kafka
	}
	if change.Wipe {
		n.disk++
	}
	member, settings := c.specOf(id), map[string]string{}
	maps.Copy(settings, member.Settings)
	maps.Copy(settings, change.Settings)
	member.Settings = settings
	spec, disk, kafka := *member, n.disk, n.kafka
	c.mu.Unlock()
	if !change.Wipe {
		return nil
	}
	if err := c.site.Agent().Remove(nodeDir(id) + "/" + kraft.DiskDir); err != nil {
		return err
	}
	return c.format(ctx, spec, kafka, disk, false)
}

// AddNode starts a node with the next unused id, on the Kafka of the cluster's first node.
func (c *Cluster) AddNode(ctx context.Context, spec kraft.Node) (id int, err error) {
	c.mu.Lock()
	kafka := c.nodes[c.topology.Nodes[0].ID].kafka
	spec.ID = max(slices.Max(slices.Collect(maps.Keys(c.nodes))), c.topology.Nodes[len(c.topology.Nodes)-1].ID) + 1
	if spec.ID > kraft.MaxNodeID {
		c.mu.Unlock()
		return 0, fmt.Errorf("the cluster has used all %d node ids", kraft.MaxNodeID)
	}
	c.topology.Nodes = append(slices.Clone(c.topology.Nodes), spec)
	c.mu.Unlock()

	if err = c.connect(); err == nil {
		err = c.provision(ctx, spec, kafka, false)
	}
	if err != nil {
		c.Forget(spec.ID)
		return 0, err
	}
	c.mu.Lock()
	n := c.nodes[spec.ID]
	c.mu.Unlock()
	return spec.ID, c.reconcile(ctx, n)
}

// Forget takes a node that is down out of the cluster for good. Its log is kept.
func (c *Cluster) Forget(id int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.topology.Nodes = slices.DeleteFunc(slices.Clone(c.topology.Nodes), func(spec kraft.Node) bool { return spec.ID == id })
}

// MakeDynamic configures later starts for a quorum that has been upgraded to kraft.version 1.
func (c *Cluster) MakeDynamic() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.topology.Dynamic = true
}
