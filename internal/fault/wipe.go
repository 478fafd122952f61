package fault

import (
	"context"
	"fmt"
	"slices"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
)

// checkWipe refuses to wipe voters that the quorum cannot do without.
func (in *injection) checkWipe(atOnce int) error {
	voters := in.voters()
	wiped := min(atOnce, len(voters)-len(without(voters, in.nodes...)))
	if wiped == 0 {
		return nil
	}
	if wiped > (len(voters)-1)/2 {
		return fmt.Errorf("wiping %d of %d voters at once could erase the cluster's metadata; wipe fewer, or start more controllers", wiped, len(voters))
	}
	if err := in.needQuorum(); err != nil {
		return err
	}
	active, down := in.before.Quorum.Leader, in.nodes
	if !slices.Contains(in.nodes, active) {
		return nil
	}
	if atOnce == 1 {
		down = []int{active}
	}
	for _, id := range in.peers(active, down) {
		// With pre-vote, a voter gives up on its leader only if a majority agrees.
		if len(in.peers(id, down)) <= len(voters)/2 && !kraft.Before4(in.node(id).Kafka) {
			return fmt.Errorf("node %d is the active controller and the other voters cannot elect another, so Kafka would exit on its empty disk; "+
				"heal the voters first, or wipe another node", active)
		}
	}
	return nil
}

// peers returns the running voters that a voter can reach while some are down. That may include itself.
func (in *injection) peers(id int, down []int) []int {
	return slices.DeleteFunc(without(in.voters(), down...), func(other int) bool {
		return in.node(other).Status != harness.Running || other != id && !in.control.CanVote(id, other)
	})
}

// awaitDeposed waits until no voter would tell a wiped node that it is the leader, on which Kafka exits.
// Any earlier, its empty log could also give the deciding vote to a voter that lacks committed records.
func (in *injection) awaitDeposed(ctx context.Context, wiped []int) error {
	for _, id := range wiped {
		if !slices.Contains(in.voters(), id) {
			continue
		}
		err := in.control.Await(ctx, fmt.Sprintf("the other voters to depose node %d", id), func(context.Context) error {
			for _, other := range in.peers(id, wiped) {
				// A voter that has recorded no election follows nobody.
				if election, _ := in.control.Election(other); election.Leader == id {
					return fmt.Errorf("node %d still follows it", other)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
