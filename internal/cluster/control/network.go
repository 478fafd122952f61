package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/proxy/links"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
)

// connect opens the links that the current topology needs.
func (c *Cluster) connect() error {
	var routes []links.Route
	for _, route := range c.Subnet().Routes(c.Topology()) {
		routes = append(routes, links.Route(route))
	}
	return c.site.Agent().Connect(routes)
}

// Apply puts a rule in force on the links. If the id is not zero, call Lift even after an error.
func (c *Cluster) Apply(rule links.Rule) (links.RuleID, error) {
	c.ports.Lock()
	defer c.ports.Unlock()
	if err := c.countDroppedDials(); err != nil {
		return 0, err
	}
	// The tap must know why connections end before the links end them.
	const pending links.RuleID = 0
	c.mu.Lock()
	c.rules[pending] = rule
	c.mu.Unlock()
	portsErr := c.syncAllPorts()
	id, err := c.site.Agent().Apply(rule)
	c.mu.Lock()
	delete(c.rules, pending)
	if err == nil {
		c.rules[id] = rule
	}
	c.mu.Unlock()
	if err != nil {
		return 0, errors.Join(err, c.syncAllPorts())
	}
	return id, portsErr
}

// RuleStatus reports what a rule in force has done so far.
func (c *Cluster) RuleStatus(id links.RuleID) (links.Status, error) {
	status, err := c.site.Agent().Status(id)
	c.ports.Lock()
	defer c.ports.Unlock()
	err = errors.Join(err, c.countDroppedDials())
	status.Met += c.droppedDials[id]
	return status, err
}

// Lift removes a rule, and reports what it did.
func (c *Cluster) Lift(ctx context.Context, id links.RuleID) (links.Status, error) {
	status, err := c.site.Agent().Lift(id)
	c.ports.Lock()
	err = errors.Join(err, c.countDroppedDials())
	status.Met += c.droppedDials[id]
	delete(c.droppedDials, id)
	c.mu.Lock()
	delete(c.rules, id)
	c.mu.Unlock()
	portsErr := c.syncAllPorts()
	c.ports.Unlock()
	return status, errors.Join(err, portsErr, c.afterHeal(ctx))
}

// syncAllPorts calls syncPorts for every node. The caller holds c.ports.
func (c *Cluster) syncAllPorts() error {
	var errs []error
	for _, n := range c.allNodes() {
		errs = append(errs, c.syncPorts(n))
	}
	return errors.Join(errs...)
}

// syncPorts opens or closes a broker's client ports to match the rules and its process. The caller holds c.ports.
func (c *Cluster) syncPorts(n *node) error {
	if n.client == "" {
		return nil
	}
	c.mu.Lock()
	mode := tap.Mode{Down: n.run == nil, Refuse: n.run == nil && n.refuses}
	for _, rule := range c.rules {
		mode.Refuse = mode.Refuse || rule.Effect.Refuse && rule.Covers(links.Client, n.id, kraft.ClientTraffic)
		mode.Unreachable = mode.Unreachable || dropsClientDials(rule, n.id)
		mode.Reset = mode.Reset || rule.Effect.Reset && touches(rule, links.Client, n.id, kraft.ClientTraffic)
		if size := rule.Effect.SliceBytes; size > 0 && rule.Covers(n.id, links.Client, kraft.ClientTraffic) {
			mode.SliceBytes = min(size, cmp.Or(mode.SliceBytes, size))
		}
	}
	c.mu.Unlock()
	errs := []error{c.tap.Set(n.id, mode)}
	for _, endpoint := range c.entrancesOf(n.id) {
		errs = append(errs, c.setEntrance(endpoint, mode))
	}
	return errors.Join(errs...)
}

// leastResetTime is how long a dead broker accepts and resets connections, however soon it is fenced.
const leastResetTime = 2 * time.Second

// RefuseAtFenced closes the advertised ports of the brokers that are down and fenced. Until then they accept and reset,
// so that the trace shows who tried. A real one refuses, and some clients look for another coordinator only then.
func (c *Cluster) RefuseAtFenced(fenced []int) {
	for _, id := range fenced {
		c.mu.Lock()
		n := c.nodes[id]
		begins := n != nil && n.run == nil && !n.refuses && !n.downSince.IsZero() && time.Since(n.downSince) >= leastResetTime
		if begins {
			n.refuses = true
		}
		c.mu.Unlock()
		if begins {
			c.closePorts(n)
		}
	}
}

// closePorts syncs the ports of a node that is down, and fails the cluster if it cannot.
func (c *Cluster) closePorts(n *node) {
	c.ports.Lock()
	defer c.ports.Unlock()
	if c.alive.Err() != nil {
		return
	}
	if err := c.syncPorts(n); err != nil {
		c.fail(fmt.Errorf("close the ports of node %d: %w", n.id, err))
	}
}

func touches(rule links.Rule, a, b int, class string) bool {
	return rule.Covers(a, b, class) || rule.Covers(b, a, class)
}

// CoversAnyLink reports whether a rule would have any effect on the current topology.
func (c *Cluster) CoversAnyLink(rule links.Rule) bool {
	return slices.ContainsFunc(c.Subnet().Routes(c.Topology()), func(route kraft.Route) bool {
		return rule.Covers(route.From, route.To, route.Class) || !rule.Effect.Refuse && rule.Covers(route.To, route.From, route.Class)
	})
}

// severed reports whether a rule stops bytes of a class between two ends, in either direction.
func (c *Cluster) severed(a, b int, class string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, rule := range c.rules {
		effect := rule.Effect
		if (effect.Cut || effect.Blackhole || effect.Refuse || effect.Reset) && touches(rule, a, b, class) {
			return true
		}
	}
	return false
}

// Reachable reports whether no rule stops clients from exchanging bytes with a broker.
func (c *Cluster) Reachable(broker int) bool {
	return !c.severed(links.Client, broker, kraft.ClientTraffic)
}

// CanVote reports whether no rule stops the quorum's traffic between two nodes.
func (c *Cluster) CanVote(a, b int) bool { return !c.severed(a, b, kraft.ControllerTraffic) }

// Severed reports whether a rule stops any traffic between two nodes.
func (c *Cluster) Severed(a, b int) bool {
	return c.severed(a, b, kraft.ControllerTraffic) || c.severed(a, b, kraft.ReplicationTraffic)
}

// slowed reports whether a rule delays bytes of a class between two ends, in either direction.
func (c *Cluster) slowed(a, b int, class string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, rule := range c.rules {
		if effect := rule.Effect; (effect.Delay > 0 || effect.BytesPerSecond > 0 || effect.SliceBytes > 0) && touches(rule, a, b, class) {
			return true
		}
	}
	return false
}
