package control

import (
	"context"
	"errors"

	"github.com/kraftchaos/kraftchaos/internal/await"
)

// needsCommittedVoters reports whether a node must not start before the quorum has committed its voters.
//
// A broker learns a dynamic quorum's voters from the log's first batch. If it fetches that from a
// leader that is deposed before the commit, it truncates the batch and never reads the voters in
// its replacement. It then finds no controller to register with, and exits after a minute.
func (c *Cluster) needsCommittedVoters(id int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.topology.Dynamic && len(c.topology.Controllers()) > 1 && !c.specOf(id).Controller
}

// startAfterFirstCommit waits without a limit, because AwaitUsable has one.
func (c *Cluster) startAfterFirstCommit(n *node) {
	err := await.For(c.alive, "the quorum's first commit", func(ctx context.Context) error {
		quorum, err := c.Quorum(ctx)
		if err == nil && quorum.HighWatermark <= 0 {
			return errors.New("nothing is committed")
		}
		return err
	})
	if err == nil {
		err = c.reconcile(c.alive, n)
	}
	if err != nil {
		c.fail(err)
	}
}
