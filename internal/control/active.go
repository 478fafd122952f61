package control

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/probe"
)

var errNoActiveController = errors.New("no controller leads the quorum")

// active returns the running controller that leads in the highest epoch.
func (c *Cluster) active(ctx context.Context) (int, error) {
	leader, epoch := 0, int32(-1)
	for _, info := range c.Nodes() {
		if !info.Controller || info.Status != Running {
			continue
		}
		if quorum, err := c.prober.Quorum(ctx, info.ID); err == nil && quorum != nil && quorum.LeaderEpoch > epoch {
			leader, epoch = info.ID, quorum.LeaderEpoch
		}
	}
	if leader == 0 {
		return 0, errNoActiveController
	}
	return leader, nil
}

// notYet are the refusals that a change of controller explains.
var notYet = []error{kerr.NotController, kerr.NotLeaderForPartition, kerr.RequestTimedOut}

// Administer puts a request to the active controller itself, so that no faulted link has to
// forward it, and repeats it across a failover. refusal finds the error in a response.
func Administer[Response kmsg.Response](ctx context.Context, c *Cluster, request kmsg.Request, refusal func(Response) error) error {
	return c.Await(ctx, "the active controller to take "+kmsg.NameForKey(request.Key()), func(ctx context.Context) error {
		leader, err := c.active(ctx)
		if err != nil {
			return err
		}
		response, err := probe.Ask[Response](ctx, c.prober, probe.Controller(leader), request)
		if err != nil {
			return err
		}
		err = refusal(response)
		if err == nil || slices.ContainsFunc(notYet, func(passing error) bool { return errors.Is(err, passing) }) {
			return err
		}
		return await.Final(err)
	})
}
