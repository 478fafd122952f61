package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// HoldKind is what a hold does to a node.
type HoldKind int

// The kinds of hold. Holds add up: a node runs only while none keeps it down.
const (
	// KeepDown ends the process.
	KeepDown HoldKind = iota
	// KeepPaused freezes the process, and any later one.
	KeepPaused
	// MayExit allows the process to exit, after which the node stays down.
	MayExit
)

// HoldID names a hold that is in force.
type HoldID int

type hold struct {
	node int
	kind HoldKind
}

// holdsOf returns the kinds of hold on a node. The caller holds the mutex.
func (c *Cluster) holdsOf(id int) map[HoldKind]bool {
	kinds := map[HoldKind]bool{}
	for _, h := range c.holds {
		kinds[h.kind] = kinds[h.kind] || h.node == id
	}
	return kinds
}

// Hold puts a hold on a node and returns once it has taken effect. KeepDown kills the node,
// or with a grace period sends SIGTERM first. Even after an error,
// the hold stays in force until it is released.
func (c *Cluster) Hold(ctx context.Context, id int, kind HoldKind, grace time.Duration) (HoldID, error) {
	n, err := c.node(id)
	if err != nil {
		return 0, err
	}
	held := HoldID(c.nextID())
	n.changing.Lock()
	defer n.changing.Unlock()
	c.mu.Lock()
	c.holds[held] = hold{id, kind}
	c.mu.Unlock()
	if kind != KeepDown {
		return held, c.syncPause(ctx, n)
	}
	c.spares.replenish()
	forced, err := c.stopNode(ctx, n, grace)
	if forced && err == nil {
		c.options.Timeline.Note(fmt.Sprintf("node %d did not stop within %s, and was killed", id, grace))
	}
	return held, err
}

// Release lifts holds, and returns once every node that may run has a process.
func (c *Cluster) Release(ctx context.Context, holds ...HoldID) error {
	c.mu.Lock()
	for _, held := range holds {
		delete(c.holds, held)
	}
	c.mu.Unlock()
	return c.afterHeal(ctx)
}

// afterHeal reconciles all nodes, since any of them may have given up on a quorum that is now back.
func (c *Cluster) afterHeal(ctx context.Context) error {
	c.mu.Lock()
	c.lastHeal = time.Now()
	c.mu.Unlock()
	var reconciling errgroup.Group
	for _, n := range c.allNodes() {
		reconciling.Go(func() error { return c.reconcile(ctx, n) })
	}
	return reconciling.Wait()
}

// reconcile starts, pauses or resumes a node to match its holds.
func (c *Cluster) reconcile(ctx context.Context, n *node) error {
	c.mu.Lock()
	down := c.holdsOf(n.id)[KeepDown]
	c.mu.Unlock()
	if down {
		// It may be in a long graceful stop, which another fault's heal must not wait for.
		return nil
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	c.mu.Lock()
	holds := c.holdsOf(n.id)
	start := n.run == nil && c.specOf(n.id) != nil && !holds[KeepDown] && !holds[MayExit]
	c.mu.Unlock()
	if start {
		if err := c.startNode(ctx, n); err != nil {
			return err
		}
	}
	return c.syncPause(ctx, n)
}

func (c *Cluster) syncPause(ctx context.Context, n *node) error {
	c.mu.Lock()
	current, wanted := n.run, c.holdsOf(n.id)[KeepPaused]
	inSync := current == nil || current.paused == wanted
	c.mu.Unlock()
	if inSync {
		return nil
	}
	return c.setPaused(ctx, n, current, wanted)
}

var errNotDown = errors.New("the node must be held down first")

// requireDown returns a node whose files and settings may be changed.
func (c *Cluster) requireDown(id int) (*node, error) {
	n, err := c.node(id)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if n.run != nil || !c.holdsOf(id)[KeepDown] || c.specOf(id) == nil {
		return nil, fmt.Errorf("change node %d: %w", id, errNotDown)
	}
	return n, nil
}
