package chaos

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

// MoveLeader hands a partition to another replica while the old leader stays up, and makes
// that replica the preferred one. It runs its course. See To.
func MoveLeader(topic harness.Topic, partition int) Fault {
	return Fault{kind: "move-leader", subject: partitionOf(topic, partition)}
}

// Reassign moves a partition to other brokers. It runs its course, until the new replicas are in sync.
func Reassign(topic harness.Topic, partition int, replicas ...int) Fault {
	return Fault{kind: "reassign", subject: partitionOf(topic, partition)}.with(optReplicas, formatIDs(replicas))
}

// ElectPreferred hands a partition back to its first replica. It runs its course.
func ElectPreferred(topic harness.Topic, partition int) Fault {
	return Fault{kind: "elect-preferred", subject: partitionOf(topic, partition)}
}

// ElectUnclean gives a partition that has no leader to a replica that is not in sync,
// which loses the records that it lacks. It runs its course.
func ElectUnclean(topic harness.Topic, partition int) Fault {
	return Fault{kind: "elect-unclean", subject: partitionOf(topic, partition)}
}

// subjectPartition finds the partition that a fault is about, which only a quorum can change.
func (in *injection) subjectPartition() (harness.Partition, error) {
	partition, err := in.partition(in.fault.subject)
	return partition, errors.Join(err, in.needQuorum())
}

func planMoveLeader(ctx context.Context, in *injection) (action, error) {
	partition, err := in.subjectPartition()
	if err != nil {
		return nil, err
	}
	to := in.fault.options[optTo]
	if to == "" {
		to = Target{roleFollower, partition.Name()}.String()
	}
	next, err := in.resolveOne(ctx, to)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(in.followers(partition), next.ID) {
		return nil, fmt.Errorf("%s, so node %d is not a follower that could take over; name one that is running and in sync", partition, next.ID)
	}
	in.nodes = []int{next.ID}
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
	replicas, _ := parseIDs(in.fault.options[optReplicas])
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
	in.nodes = slices.Sorted(slices.Values(replicas))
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
	in.nodes = []int{preferred}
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
		return nil, fmt.Errorf("%s, and an unclean election needs it to have no leader; kill the replicas in sync first", partition)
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
			return probe.Refusal(response.ErrorCode, nil)
		}
		result := response.Topics[0].Partitions[0]
		return except(probe.Refusal(result.ErrorCode, result.ErrorMessage), kerr.ElectionNotNeeded)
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
			return probe.Refusal(response.ErrorCode, response.ErrorMessage)
		}
		result := response.Topics[0].Partitions[0]
		return probe.Refusal(result.ErrorCode, result.ErrorMessage)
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

// awaitPartition waits until every serving broker's own view of a partition is as wanted.
func (in *injection) awaitPartition(ctx context.Context, partition harness.Partition, what string, wanted func(harness.Partition) bool) error {
	return in.cluster.Await(ctx, "every broker to see "+what, func(state harness.State) error {
		serving := state.Serving()
		if len(serving) == 0 {
			return errors.New("no broker serves")
		}
		for _, broker := range serving {
			if own, _ := broker.Partition(partition.Topic, partition.Number); !wanted(own) {
				return fmt.Errorf("node %d sees %s (replicas %s)", broker.ID, own, errmsg.Numbers(own.Replicas))
			}
		}
		return nil
	})
}
