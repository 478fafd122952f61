package control

import (
	"context"
	"errors"

	"github.com/kraftchaos/kraftchaos/internal/await"
)

// followsFounders reports whether a node must not start before the quorum has committed its voters.
//
// A broker learns a dynamic quorum's voters from the log's first batch. If it fetches that from a
// leader that is deposed before the commit, it truncates the batch and never reads the voters in
// its replacement. It then finds no controller to register with, and exits after a minute.
func (c *Cluster) followsFounders(id int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.topology.Dynamic && len(c.topology.Controllers()) > 1 && !c.specOf(id).Controller
}

// startOnceFounded waits without a limit, because AwaitUsable has one.
func (c *Cluster) startOnceFounded(n *node) {
	err := await.For(c.alive, "the quorum's first commit", func(ctx context.Context) error {
		quorum, err := c.Quorum(ctx)
		if err == nil && quorum.HighWatermark <= 0 {
			return errors.New("nothing is committed")
		}
		return err
	})
	if err == nil {
		err = c.settle(c.alive, n)
	}
	if err != nil {
		c.fail(err)
	}
}
