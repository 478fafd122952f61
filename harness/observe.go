package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

// view is one node's state, with the extra data that merge needs.
type view struct {
	Node
	// unfenced is nil unless a broker answered.
	unfenced []int
	// fetched is how far each node has read the metadata log, if this one leads.
	fetched map[int]int64
}

// State asks every running node for its own view. A node that does not answer is reported
// in Node.Problem. State returns an error only if the context or the cluster has ended.
func (c *Cluster) State(ctx context.Context) (State, error) {
	ctx, cancel := c.nodes.Bound(ctx)
	defer cancel()
	return c.observe(ctx)
}

// observer queries the nodes of a cluster that this process runs.
type observer struct {
	nodes *control.Cluster
}

func (o observer) state(ctx context.Context) (State, error) {
	members := o.nodes.Nodes()
	views := make([]view, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() { views[i] = o.ask(ctx, member) })
	}
	asking.Wait()
	if ctx.Err() != nil {
		return State{}, context.Cause(ctx)
	}
	return merge(views), nil
}

func (o observer) ask(ctx context.Context, member control.NodeInfo) view {
	v := view{Node: Node{
		ID: member.ID, Broker: member.Broker, Controller: member.Controller, Rack: member.Rack,
		Kafka: member.Version, Status: Status(member.Status), Address: member.Client, Quorum: Quorum{Leader: NoLeader},
	}}
	if v.Status != Running {
		return v
	}
	// A node that is paused while it is asked would otherwise delay the whole result.
	ctx, cancel := o.nodes.WhileRunning(ctx, member.ID)
	defer cancel()
	var quorumErr, brokerErr error
	if quorumErr = o.askQuorum(ctx, &v); member.Broker {
		brokerErr = o.askBroker(ctx, &v)
	}
	if err := cmp.Or(quorumErr, brokerErr); err != nil {
		v.Problem = err.Error()
	}
	return v
}

func (o observer) askQuorum(ctx context.Context, v *view) error {
	if v.Controller {
		led, err := o.nodes.Prober().Quorum(ctx, v.ID)
		if err != nil {
			return err
		}
		if led != nil {
			v.Leading, v.fetched = true, map[int]int64{}
			v.Quorum = Quorum{
				Leader: int(led.LeaderID), Epoch: int(led.LeaderEpoch), HighWatermark: led.HighWatermark,
				Voters: v.noteReplicas(led.CurrentVoters), Observers: v.noteReplicas(led.Observers),
			}
			return nil
		}
	}
	election, err := o.nodes.Election(v.ID)
	v.Quorum.Leader, v.Quorum.Epoch = election.Leader, election.Epoch
	return err
}

func (v *view) noteReplicas(replicas []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) []int {
	var ids []int
	for _, replica := range replicas {
		id := int(replica.ReplicaID)
		ids, v.fetched[id] = append(ids, id), max(v.fetched[id], replica.LogEndOffset)
	}
	slices.Sort(ids)
	// A node that got a new disk is listed once for each.
	return slices.Compact(ids)
}

func (o observer) askBroker(ctx context.Context, v *view) error {
	metadata, err := o.nodes.Prober().Metadata(ctx, v.ID)
	if err != nil {
		return err
	}
	v.unfenced = []int{}
	for _, broker := range metadata.Brokers {
		v.unfenced = append(v.unfenced, int(broker.NodeID))
	}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			v.Partitions = append(v.Partitions, Partition{
				Topic: *topic.Topic, TopicID: topic.TopicID, Number: int(p.Partition), Leader: int(p.Leader), LeaderEpoch: int(p.LeaderEpoch),
				Replicas: ints(p.Replicas), ISR: sorted(p.ISR), Offline: sorted(p.OfflineReplicas),
			})
		}
	}
	slices.SortFunc(v.Partitions, func(a, b Partition) int { return cmp.Or(cmp.Compare(a.Topic, b.Topic), a.Number-b.Number) })
	return nil
}

func ints(ids []int32) []int {
	var converted []int
	for _, id := range ids {
		converted = append(converted, int(id))
	}
	return converted
}

func sorted(ids []int32) []int { return slices.Sorted(slices.Values(ints(ids))) }

// merge combines the views, some of which may be stale, into the most recent state.
func merge(views []view) State {
	state := State{Quorum: Quorum{Leader: NoLeader}}
	var fetched map[int]int64
	var brokers []view
	for _, v := range views {
		state.Nodes = append(state.Nodes, v.Node)
		if v.unfenced != nil {
			brokers = append(brokers, v)
		}
		if v.Leading && v.Quorum.HighWatermark >= 0 && hasMajority(v.Quorum, views) {
			state.Quorum, fetched = v.Quorum, v.fetched
		}
	}
	if len(brokers) == 0 {
		return state
	}
	newest := slices.MaxFunc(brokers, func(a, b view) int {
		return cmp.Or(cmp.Compare(fetched[a.ID], fetched[b.ID]), a.leaderEpochs()-b.leaderEpochs(), a.Quorum.Epoch-b.Quorum.Epoch)
	})
	state.Source, state.Partitions = newest.ID, slices.Clone(newest.Partitions)
	for _, n := range state.Nodes {
		if n.Broker && !slices.Contains(newest.unfenced, n.ID) {
			state.Fenced = append(state.Fenced, n.ID)
		}
	}
	// Brokers apply a change moments apart. Taking the highest epoch keeps a leader from seeming to go back.
	for i, known := range state.Partitions {
		for _, broker := range brokers {
			if p, _ := broker.Partition(known.Topic, known.Number); p.TopicID == known.TopicID && p.LeaderEpoch > state.Partitions[i].LeaderEpoch {
				state.Partitions[i] = p
			}
		}
	}
	return state
}

func hasMajority(q Quorum, views []view) bool {
	followers := 0
	for _, v := range views {
		if slices.Contains(q.Voters, v.ID) && v.follows(q) {
			followers++
		}
	}
	return followers > len(q.Voters)/2
}

func (v view) leaderEpochs() (sum int) {
	for _, p := range v.Partitions {
		sum += p.LeaderEpoch
	}
	return sum
}

var errNoBroker = errors.New("no broker answers")

// Coordinator returns the broker that coordinates a consumer group, or would if it existed.
func (c *Cluster) Coordinator(ctx context.Context, group string) (int, error) {
	return c.coordinator(ctx, probe.GroupCoordinator, group)
}

// TxnCoordinator returns the broker that coordinates a transactional id, or would if it existed.
func (c *Cluster) TxnCoordinator(ctx context.Context, id string) (int, error) {
	return c.coordinator(ctx, probe.TransactionCoordinator, id)
}

func (c *Cluster) coordinator(ctx context.Context, kind int8, key string) (int, error) {
	state, err := c.State(ctx)
	if err == nil && state.Source == 0 {
		err = errNoBroker
	}
	node := 0
	if err == nil {
		node, err = c.nodes.Prober().Coordinator(ctx, state.Source, kind, key)
	}
	if err != nil {
		return 0, fmt.Errorf("find the coordinator of %q: %w", key, err)
	}
	return node, nil
}
