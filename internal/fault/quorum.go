package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/proxy/links"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

func prepareLoseQuorum(f *Fault) error { return f.checkBy(ByKill, ByCut) }

func planLoseQuorum(_ context.Context, in *injection) (action, error) {
	var act action
	voters := in.voters()
	if in.fault.by == ByCut {
		if len(voters) == 1 {
			return nil, errors.New("a single voter has no peer to be cut from; use by=kill")
		}
		in.nodes = in.ids(isController)
		all := links.Ends{IDs: in.nodes}
		var err error
		if act, err = in.planRule(links.Rule{Flows: []links.Flow{{From: all, To: all}}, Classes: []string{kraft.ControllerTraffic}, Effect: cut}); err != nil {
			return nil, err
		}
	} else {
		// Voters that are down already are held too, so that as few as possible are killed, and another fault's heal cannot end this one.
		down := in.ids(func(n harness.Node) bool { return n.Status == harness.Down && slices.Contains(voters, n.ID) })
		in.nodes = slices.Concat(down, without(voters, down...))[:(len(voters)+1)/2]
		slices.Sort(in.nodes)
		act = in.holdTarget(control.KeepDown, 0)
	}
	return func(ctx context.Context) error {
		if err := act(ctx); err != nil {
			return err
		}
		return in.cluster.Await(ctx, "no controller to lead", func(state harness.State) error {
			if i := slices.IndexFunc(state.Nodes, func(n harness.Node) bool { return n.Leading }); i >= 0 {
				return fmt.Errorf("node %d still leads", state.Nodes[i].ID)
			}
			return nil
		})
	}, nil
}

func (in *injection) needDynamicQuorum() error {
	if !in.control.Topology().Dynamic {
		return errors.New("the voters of a static quorum cannot change; set Config.DynamicQuorum, or upgrade kraft.version to 1")
	}
	return in.needQuorum()
}

func planAddVoter(_ context.Context, in *injection) (action, error) {
	if err := in.needDynamicQuorum(); err != nil {
		return nil, err
	}
	if in.nodes == nil {
		return func(ctx context.Context) error {
			id, err := in.addNode(ctx, kraft.Node{Controller: true})
			if err != nil {
				return err
			}
			return in.addVoter(ctx, id)
		}, nil
	}
	node, err := in.one()
	switch {
	case err != nil:
		return nil, err
	case !node.Controller:
		return nil, fmt.Errorf("node %d is not a controller; leave the target out to start a new one", node.ID)
	case slices.Contains(in.voters(), node.ID):
		return nil, fmt.Errorf("node %d is a voter already; leave the target out to start a new one", node.ID)
	}
	return func(ctx context.Context) error { return in.addVoter(ctx, node.ID) }, in.needRunning(node.ID)
}

func planRemoveVoter(_ context.Context, in *injection) (action, error) {
	node, err := in.one()
	switch err := errors.Join(err, in.needDynamicQuorum()); {
	case err != nil:
		return nil, err
	case !slices.Contains(in.voters(), node.ID):
		return nil, fmt.Errorf("node %d is not a voter; the voters are %s", node.ID, errmsg.Numbers(in.before.Quorum.Voters))
	case len(in.voters()) == 1:
		return nil, errors.New("the last voter cannot be removed; add another first")
	}
	return func(ctx context.Context) error { return in.removeVoter(ctx, node.ID) }, nil
}

func (in *injection) addVoter(ctx context.Context, id int) error {
	members := in.control.Nodes()
	member := members[slices.IndexFunc(members, func(m control.NodeInfo) bool { return m.ID == id })]
	request := kmsg.NewPtrAddRaftVoterRequest()
	request.ClusterID, request.VoterID, request.VoterDirectoryID = new(in.cluster.ID()), int32(id), member.Directory
	request.TimeoutMillis = 5000
	request.Listeners = []kmsg.AddRaftVoterRequestListener{{
		Name: kraft.ControllerListener.Name(), Host: kraft.HostName(id), Port: uint16(kraft.ControllerListener),
	}}
	err := control.Administer(ctx, in.control, request, func(response *kmsg.AddRaftVoterResponse) error {
		return except(probe.ResponseError(response.ErrorCode, response.ErrorMessage), kerr.DuplicateVoter)
	})
	if err != nil {
		return err
	}
	return in.awaitVote(ctx, id, true)
}

func (in *injection) removeVoter(ctx context.Context, id int) error {
	request := kmsg.NewPtrRemoveRaftVoterRequest()
	request.ClusterID, request.VoterID = new(in.cluster.ID()), int32(id)
	// The quorum may still have the voter's directory id from before a wipe.
	err := in.control.Await(ctx, "the voter's directory id", func(ctx context.Context) error {
		quorum, err := in.control.Quorum(ctx)
		if err != nil {
			return err
		}
		for _, voter := range quorum.CurrentVoters {
			if int(voter.ReplicaID) == id {
				request.VoterDirectoryID = voter.ReplicaDirectoryID
			}
		}
		return nil
	})
	if err == nil {
		err = control.Administer(ctx, in.control, request, func(response *kmsg.RemoveRaftVoterResponse) error {
			return except(probe.ResponseError(response.ErrorCode, response.ErrorMessage), kerr.VoterNotFound)
		})
	}
	if err != nil {
		return err
	}
	return in.awaitVote(ctx, id, false)
}

// except ignores the error that a retried request gets if the first attempt had worked.
// That is safe, because the caller then waits for the effect.
func except(err, alreadyDone error) error {
	if errors.Is(err, alreadyDone) {
		return nil
	}
	return err
}

func (in *injection) awaitVote(ctx context.Context, id int, votes bool) error {
	return in.cluster.Await(ctx, "the new set of voters", func(state harness.State) error {
		if !state.HasQuorum() || slices.Contains(state.Quorum.Voters, id) != votes || !votes && state.Quorum.Leader == id {
			return fmt.Errorf("the voters are %s", errmsg.Numbers(state.Quorum.Voters))
		}
		return nil
	})
}
