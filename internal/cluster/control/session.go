package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

// session is the one that Fence's heartbeat renews. While it lasts, Kafka 4 lets no new process of the broker register.
type session struct {
	// ends is the earliest that it can end, unless another controller takes over.
	ends        time.Time
	quorumEpoch int32
}

// sessionFromNow returns the session that a heartbeat would give, or none.
func (c *Cluster) sessionFromNow(ctx context.Context) session {
	quorum, err := c.Quorum(ctx)
	if err != nil {
		return session{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	active := c.specOf(int(quorum.LeaderID))
	if active == nil || kraft.Before4(c.nodes[active.ID].kafka.Version) {
		return session{}
	}
	return session{time.Now().Add(c.topology.SessionTimeout(*active)), quorum.LeaderEpoch}
}

// lasts reports whether the session will surely go on for that long.
func (c *Cluster) lasts(ctx context.Context, s session, more time.Duration) bool {
	if time.Until(s.ends) <= more {
		return false
	}
	quorum, err := c.Quorum(ctx)
	return err == nil && quorum.LeaderEpoch == s.quorumEpoch
}

// EndSessions unregisters the brokers that wait for such a session to end, so that they come back at once.
// No topic can be placed on an unregistered broker, so call it only between tests.
func (c *Cluster) EndSessions(ctx context.Context) error {
	const worthwhile = 300 * time.Millisecond
	for _, n := range c.allNodes() {
		c.mu.Lock()
		last := n.session
		n.session = session{}
		c.mu.Unlock()
		if !c.lasts(ctx, last, worthwhile) {
			continue
		}
		err := c.unregister(ctx, n.id)
		if err == nil && !c.lasts(ctx, last, 0) {
			// Its new process may have registered just before, and would not do so again.
			var held HoldID
			held, err = c.Hold(ctx, n.id, KeepDown, 0)
			err = errors.Join(err, c.Release(ctx, held))
		}
		if err != nil {
			return fmt.Errorf("end the session of node %d: %w", n.id, err)
		}
	}
	return nil
}

func (c *Cluster) unregister(ctx context.Context, id int) error {
	request := kmsg.NewPtrUnregisterBrokerRequest()
	request.BrokerID = int32(id)
	return Administer(ctx, c, request, func(response *kmsg.UnregisterBrokerResponse) error {
		if response.ErrorCode == kerr.BrokerIDNotRegistered.Code {
			return nil
		}
		return probe.ResponseError(response.ErrorCode, response.ErrorMessage)
	})
}
