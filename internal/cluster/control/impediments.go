package control

import "github.com/kraftchaos/kraftchaos/internal/proxy/tap"

// Impediments are what the faults in force do to traffic.
type Impediments struct {
	// Severed holds the pairs of nodes between which some traffic is stopped, in both orders.
	Severed [][2]int `json:"severed,omitzero"`
	// Unreachable holds the nodes that clients cannot exchange bytes with.
	Unreachable []int `json:"unreachable,omitzero"`
	// Slowed is whether any bytes are delayed.
	Slowed bool `json:"slowed,omitzero"`
	// Rules are the protocol faults that may keep a correct client from being served.
	Rules []tap.Obstacle `json:"rules,omitzero"`
}

// Impediments returns those of this moment.
func (c *Cluster) Impediments() Impediments {
	now := Impediments{Slowed: c.Slowed(), Rules: c.tap.Obstacles()}
	nodes := c.Topology().Nodes
	for _, a := range nodes {
		if !c.Reachable(a.ID) {
			now.Unreachable = append(now.Unreachable, a.ID)
		}
		for _, b := range nodes {
			if c.Severed(a.ID, b.ID) {
				now.Severed = append(now.Severed, [2]int{a.ID, b.ID})
			}
		}
	}
	return now
}
