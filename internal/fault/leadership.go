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
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// subjectPartition finds the fault's partition, and requires a quorum, without which it cannot change.
func (in *injection) subjectPartition() (harness.Partition, error) {
	partition, err := in.partition(in.fault.partition)
	return partition, errors.Join(err, in.needQuorum())
}

func planMoveLeader(ctx context.Context, in *injection) (action, error) {
	partition, err := in.subjectPartition()
	if err != nil {
		return nil, err
	}
	to := in.fault.to
	if to.role == "" {
		to = target{role: RoleFollower, partition: in.fault.partition}
	}
	next, err := in.resolveOne(ctx, to)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(in.followers(partition), next.ID) {
		return nil, fmt.Errorf("%s, so node %d is not a follower that could take over; name one that is running and in sync", partition, next.ID)
	}
	in.nodes, in.alsoAffected = []int{next.ID}, []int{partition.Leader}
	return func(ctx context.Context) error {
		if err := in.assign(ctx, partition, append([]int{next.ID}, without(partition.Replicas, next.ID)...)); err != nil {
			return err
		}
		return in.elect(ctx, partition, preferredElection, func(p harness.Partition) bool { return p.Leader == next.ID })
	}, nil
}

func planReassign(_ context.Context, in *injection) (action, error) {
	partition, err := in.subjectPartition()
	if err != nil {
		return nil, err
	}
	replicas := in.fault.replicas
	if err := in.checkMembers(replicas); err != nil {
		return nil, err
	}
	switch err := errors.Join(in.needBrokers(replicas...), in.needRunning(replicas...)); {
	case err != nil:
		return nil, err
	case partition.Leader == harness.NoLeader:
		return nil, fmt.Errorf("%s to copy from; heal it first", partition)
	case slices.Equal(replicas, partition.Replicas):
		return nil, fmt.Errorf("%s has those replicas already; name others", partition.Name())
	}
	in.nodes, in.alsoAffected = slices.Sorted(slices.Values(replicas)), partition.Replicas
	return func(ctx context.Context) error { return in.reassign(ctx, partition, replicas) }, nil
}

func planElectPreferred(_ context.Context, in *injection) (action, error) {
	partition, err := in.subjectPartition()
	if err != nil {
		return nil, err
	}
	preferred := partition.Replicas[0]
	switch {
	case partition.Leader == preferred:
		return nil, fmt.Errorf("%s is led by its preferred replica, node %d, so nothing would happen; use move-leader", partition.Name(), preferred)
	case !slices.Contains(in.followers(partition), preferred):
		return nil, fmt.Errorf("%s, so its preferred replica, node %d, cannot take over; await health first", partition, preferred)
	}
	in.nodes, in.alsoAffected = []int{preferred}, without([]int{partition.Leader}, harness.NoLeader)
	return func(ctx context.Context) error {
		return in.elect(ctx, partition, preferredElection, func(p harness.Partition) bool { return p.Leader == preferred })
	}, nil
}

func planElectUnclean(_ context.Context, in *injection) (action, error) {
	partition, err := in.subjectPartition()
	switch {
	case err != nil:
		return nil, err
	case partition.Leader != harness.NoLeader:
		return nil, fmt.Errorf("%s, and an unclean election needs it to have no leader; kill the in-sync replicas first", partition)
	case !slices.ContainsFunc(in.before.Serving(), func(n harness.Node) bool { return slices.Contains(partition.Replicas, n.ID) }):
		return nil, fmt.Errorf("none of the replicas %s is running and unfenced; heal one first", errmsg.Numbers(partition.Replicas))
	}
	return func(ctx context.Context) error {
		return in.elect(ctx, partition, uncleanElection, func(p harness.Partition) bool { return p.Leader != harness.NoLeader })
	}, nil
}

// Election types, as ElectLeaders numbers them.
const (
	preferredElection int8 = 0
	uncleanElection   int8 = 1
)

func (in *injection) elect(ctx context.Context, partition harness.Partition, election int8, done func(harness.Partition) bool) error {
	request := kmsg.NewPtrElectLeadersRequest()
	request.ElectionType = election
	request.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: partition.Topic, Partitions: []int32{int32(partition.Number)}}}
	err := control.Administer(ctx, in.control, request, func(response *kmsg.ElectLeadersResponse) error {
		if response.ErrorCode != 0 {
			return probe.ResponseError(response.ErrorCode, nil)
		}
		result := response.Topics[0].Partitions[0]
		return except(probe.ResponseError(result.ErrorCode, result.ErrorMessage), kerr.ElectionNotNeeded)
	})
	if err != nil {
		return err
	}
	return in.awaitPartition(ctx, partition, "the new leader", done)
}

func (in *injection) assign(ctx context.Context, partition harness.Partition, replicas []int) error {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic:      partition.Topic,
		Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: int32(partition.Number), Replicas: probe.IDs(replicas)}},
	}}
	return control.Administer(ctx, in.control, request, func(response *kmsg.AlterPartitionAssignmentsResponse) error {
		if response.ErrorCode != 0 {
			return probe.ResponseError(response.ErrorCode, response.ErrorMessage)
		}
		result := response.Topics[0].Partitions[0]
		return probe.ResponseError(result.ErrorCode, result.ErrorMessage)
	})
}

func (in *injection) reassign(ctx context.Context, partition harness.Partition, replicas []int) error {
	if err := in.assign(ctx, partition, replicas); err != nil {
		return err
	}
	return in.awaitPartition(ctx, partition, "the new replicas in sync", func(p harness.Partition) bool {
		return slices.Equal(p.Replicas, replicas) && p.InSync()
	})
}

// awaitPartition waits until every serving broker's own view of a partition satisfies wanted.
func (in *injection) awaitPartition(ctx context.Context, partition harness.Partition, what string, wanted func(harness.Partition) bool) error {
	return in.cluster.Await(ctx, "every broker to see "+what, func(state harness.State) error {
		serving := state.Serving()
		if len(serving) == 0 {
			return errors.New("no broker is serving")
		}
		for _, broker := range serving {
			if own, _ := broker.Partition(partition.Topic, partition.Number); !wanted(own) {
				return fmt.Errorf("node %d sees %s (replicas %s)", broker.ID, own, errmsg.Numbers(own.Replicas))
			}
		}
		return nil
	})
}
