package chaos

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Target names nodes, by id or by the role that they have when a fault fires.
type Target struct {
	role, argument string
}

// The roles.
const (
	roleNode           = "node"
	roleLeader         = "leader"
	roleFollower       = "follower"
	roleActive         = "active-controller"
	roleStandby        = "standby-controller"
	roleCoordinator    = "coordinator"
	roleTxnCoordinator = "txn-coordinator"
	roleBrokers        = "brokers"
	roleControllers    = "controllers"
	roleMinority       = "minority"
	roleMajority       = "majority"
	roleAnyBroker      = "any-broker"
)

var roles = []string{
	roleNode, roleLeader, roleFollower, roleActive, roleStandby, roleCoordinator,
	roleTxnCoordinator, roleBrokers, roleControllers, roleMinority, roleMajority, roleAnyBroker,
}

// Node targets nodes by id.
func Node(ids ...int) Target { return Target{roleNode, formatIDs(ids)} }

// LeaderOf targets a partition's leader.
func LeaderOf(topic harness.Topic, partition int) Target {
	return Target{roleLeader, partitionOf(topic, partition)}
}

// FollowerOf targets the first follower of a partition that is running and in sync.
func FollowerOf(topic harness.Topic, partition int) Target {
	return Target{roleFollower, partitionOf(topic, partition)}
}

// ActiveController targets the leader of the quorum.
func ActiveController() Target { return Target{role: roleActive} }

// StandbyController targets the first running voter that does not lead.
func StandbyController() Target { return Target{role: roleStandby} }

// CoordinatorOf targets a consumer group's coordinator.
func CoordinatorOf(group string) Target { return Target{roleCoordinator, group} }

// TxnCoordinatorOf targets a transactional id's coordinator.
func TxnCoordinatorOf(id string) Target { return Target{roleTxnCoordinator, id} }

// Brokers targets every node with the broker role.
func Brokers() Target { return Target{role: roleBrokers} }

// Controllers targets every node with the controller role.
func Controllers() Target { return Target{role: roleControllers} }

// Minority targets as many voters as the quorum can spare, the active controller among them.
func Minority() Target { return Target{role: roleMinority} }

// Majority targets the voters that Minority does not.
func Majority() Target { return Target{role: roleMajority} }

// AnyBroker targets one running broker, chosen by the cluster's seed.
func AnyBroker() Target { return Target{role: roleAnyBroker} }

func (t Target) String() string {
	if t.argument == "" {
		return t.role
	}
	return t.role + ":" + t.argument
}

// parseTarget checks a target's spelling, and returns it in its one form.
func parseTarget(word string) (Target, error) {
	role, argument, hasArgument := strings.Cut(word, ":")
	target := Target{role, argument}
	var err error
	switch role {
	case roleNode:
		target.argument, err = normalIDs(argument)
	case roleLeader, roleFollower:
		target.argument, err = normalPartition(argument)
	case roleCoordinator, roleTxnCoordinator:
		if argument == "" {
			err = fmt.Errorf("it needs a name, as in %s:billing", role)
		}
	case roleActive, roleStandby, roleBrokers, roleControllers, roleMinority, roleMajority, roleAnyBroker:
		if hasArgument {
			err = errors.New("it takes nothing after a colon")
		}
	default:
		if _, err := parseIDs(word); err == nil {
			return target, fmt.Errorf("unknown target %q; did you mean %q?", word, roleNode+":"+word)
		}
		return target, errmsg.Unknown("target", role, roles)
	}
	if err != nil {
		return target, fmt.Errorf("target %q: %w", word, err)
	}
	return target, nil
}

func formatIDs(ids []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",")
}

func parseIDs(text string) ([]int, error) {
	var ids []int
	seen := map[int]bool{}
	for word := range strings.SplitSeq(text, ",") {
		id, err := strconv.Atoi(word)
		if err != nil || id < 1 || seen[id] {
			return nil, fmt.Errorf("%q is not a list of different node ids, such as 2 or 1,3", text)
		}
		ids, seen[id] = append(ids, id), true
	}
	return ids, nil
}

func normalIDs(text string) (string, error) {
	ids, err := parseIDs(text)
	return formatIDs(ids), err
}

func partitionOf(topic harness.Topic, partition int) string {
	return fmt.Sprintf("%s/%d", topic.Name, partition)
}

func parsePartition(text string) (topic string, number int, err error) {
	topic, digits, _ := strings.Cut(text, "/")
	if number, err = strconv.Atoi(digits); err != nil || number < 0 || topic == "" {
		return "", 0, fmt.Errorf("%q is not a topic and a partition, such as orders/0", text)
	}
	return topic, number, nil
}

func normalPartition(text string) (string, error) {
	topic, number, err := parsePartition(text)
	return partitionOf(harness.Topic{Name: topic}, number), err
}
