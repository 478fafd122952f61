package control

import "github.com/kraftchaos/kraftchaos/internal/runtime/agent"

// WriteQuorumState sets an election's outcome, which no fault can control.
func (c *Cluster) WriteQuorumState(id int, content []byte) error {
	return c.site.Agent().Write(agent.File{Path: quorumStateFile(id), Data: content})
}
