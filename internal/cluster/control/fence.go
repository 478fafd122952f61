package control

import (
	"context"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

// Fence sends a last heartbeat on behalf of a broker that is down, asking to be fenced.
// The controller then does what it would have done at the end of the session.
func (c *Cluster) Fence(ctx context.Context, id int) error {
	n, err := c.requireDown(id)
	if err != nil {
		return err
	}
	epoch := n.log.brokerEpoch()
	if epoch == "" {
		return fmt.Errorf("fence node %d: its log shows no registration; remove fence, and its session will end by itself", id)
	}
	request := kmsg.NewPtrBrokerHeartbeatRequest()
	request.BrokerID, request.WantFence = int32(id), true
	if request.BrokerEpoch, err = strconv.ParseInt(epoch, 10, 64); err != nil {
		return fmt.Errorf("fence node %d: %w", id, err)
	}
	renewed := c.sessionFromNow(ctx)
	return Administer(ctx, c, request, func(response *kmsg.BrokerHeartbeatResponse) error {
		switch {
		// A later process registered, and died before it logged its epoch. It was never unfenced.
		case response.ErrorCode == kerr.StaleBrokerEpoch.Code:
			return nil
		case response.ErrorCode == 0 && !response.IsFenced:
			return fmt.Errorf("the controller did not fence node %d", id)
		case response.ErrorCode == 0:
			c.mu.Lock()
			defer c.mu.Unlock()
			n.session = renewed
		}
		return probe.ResponseError(response.ErrorCode, nil)
	})
}
