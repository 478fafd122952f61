package control

import (
	"context"
	"errors"
	"fmt"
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

// ErrResent is added to an error from the controller if an earlier attempt may have taken effect.
var ErrResent = errors.New("the request was sent more than once")

// Administer sends a request directly to the active controller, so that it crosses no faulted
// link, and retries across a failover. responseError extracts the error from a response.
// The request must be idempotent, or else the caller must check for ErrResent.
func Administer[Response kmsg.Response](ctx context.Context, c View, request kmsg.Request, responseError func(Response) error) error {
	attempts := 0
	return c.Await(ctx, "the active controller to accept "+kmsg.NameForKey(request.Key()), func(ctx context.Context) error {
		quorum, err := quorumOf(ctx, c)
		if err != nil {
			return err
		}
		attempts++
		response, err := probe.AskOnce[Response](ctx, c.Prober(), probe.Controller(int(quorum.LeaderID)), request)
		if err != nil {
			return err
		}
		err = responseError(response)
		if err == nil || slices.ContainsFunc(retriable, func(target error) bool { return errors.Is(err, target) }) {
			return err
		}
		if attempts > 1 {
			err = fmt.Errorf("%w (%w)", err, ErrResent)
		}
		return await.Final(err)
	})
}
