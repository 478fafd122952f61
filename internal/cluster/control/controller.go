package control

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

var errNoActiveController = errors.New("no controller leads the quorum")

// Quorum returns the quorum as described by the running leader with the highest epoch.
func (c *Cluster) Quorum(ctx context.Context) (*kmsg.DescribeQuorumResponseTopicPartition, error) {
	return quorumOf(ctx, c)
}

func quorumOf(ctx context.Context, c View) (*kmsg.DescribeQuorumResponseTopicPartition, error) {
	var newest *kmsg.DescribeQuorumResponseTopicPartition
	for _, info := range c.Nodes() {
		if !info.Controller || info.Status != Running {
			continue
		}
		if quorum, err := c.Prober().Quorum(ctx, info.ID); err == nil && quorum != nil && (newest == nil || quorum.LeaderEpoch > newest.LeaderEpoch) {
			newest = quorum
		}
	}
	if newest == nil {
		return nil, errNoActiveController
	}
	return newest, nil
}

// retriable are the errors that a change of controller explains.
var retriable = []error{kerr.NotController, kerr.NotLeaderForPartition, kerr.RequestTimedOut}

// Administer sends a request directly to the active controller, so that it crosses no faulted
// link, and retries across a failover. refusal extracts the error from a response.
func Administer[Response kmsg.Response](ctx context.Context, c View, request kmsg.Request, refusal func(Response) error) error {
	return c.Await(ctx, "the active controller to accept "+kmsg.NameForKey(request.Key()), func(ctx context.Context) error {
		quorum, err := quorumOf(ctx, c)
		if err != nil {
			return err
		}
		response, err := probe.Ask[Response](ctx, c.Prober(), probe.Controller(int(quorum.LeaderID)), request)
		if err != nil {
			return err
		}
		err = refusal(response)
		if err == nil || slices.ContainsFunc(retriable, func(target error) bool { return errors.Is(err, target) }) {
			return err
		}
		return await.Final(err)
	})
}
