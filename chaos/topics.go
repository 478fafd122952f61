package chaos

import (
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/fault"
)

// MoveLeader makes another replica the leader and the preferred replica of a partition,
// while the old leader stays up. It runs its course. See To.
func MoveLeader(topic harness.Topic, partition int) Fault {
	return newFault("move-leader").about(partitionOf(topic, partition))
}

// Reassign moves a partition to other brokers. Inject returns when the new replicas are in sync.
func Reassign(topic harness.Topic, partition int, replicas ...int) Fault {
	return newFault("reassign").about(partitionOf(topic, partition)).with(fault.OptReplicas, fault.FormatIDs(replicas))
}

// ElectPreferred makes a partition's first replica its leader again. It runs its course.
func ElectPreferred(topic harness.Topic, partition int) Fault {
	return newFault("elect-preferred").about(partitionOf(topic, partition))
}

// ElectUnclean makes an out-of-sync replica the leader of a partition that has none.
// Records that this replica lacks are lost. It runs its course.
func ElectUnclean(topic harness.Topic, partition int) Fault {
	return newFault("elect-unclean").about(partitionOf(topic, partition))
}

// RecreateTopic deletes a topic and creates it again with the same name, placement and
// settings, so that it is empty and has a new id. It runs its course. Meanwhile it holds back
// the clients' requests that could create the topic first.
func RecreateTopic(topic harness.Topic) Fault { return newFault("recreate-topic").about(topic.Name) }

// RevokeACL removes an existing ACL. Healing adds it again, which needs a quorum.
func RevokeACL(acl harness.ACL) Fault {
	return newFault("revoke-acl").with(fault.OptUser, acl.User).with(fault.OptOperation, acl.Operation).with(fault.OptResource, acl.Resource)
}

func partitionOf(topic harness.Topic, partition int) string {
	return fault.Partition{Topic: topic.Name, Number: partition}.String()
}
