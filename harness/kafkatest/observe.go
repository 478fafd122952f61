package kafkatest

import (
	"errors"
	"fmt"

	"github.com/kraftchaos/kraftchaos/harness"
)

// State asks every running node for its own view. You can pass the method to Gomega's Eventually and Consistently.
func (k *Cluster) State() harness.State {
	k.t.Helper()
	state, err := k.cluster.State(k.Context())
	k.must(err)
	return state
}

// Leader returns the id of a partition's leader, and waits if it has none.
func (k *Cluster) Leader(topic harness.Topic, partition int) (leader int) {
	k.t.Helper()
	k.checkPartition(topic, partition)
	k.must(k.cluster.Await(k.Context(), "a leader", func(state harness.State) (err error) {
		leader, err = leaderIn(state, topic, partition)
		return err
	}))
	return leader
}

// PollLeader returns a function for Eventually that gives a partition's leader, or an error while it has none.
func (k *Cluster) PollLeader(topic harness.Topic, partition int) func() (int, error) {
	k.t.Helper()
	k.checkPartition(topic, partition)
	return func() (int, error) {
		k.t.Helper()
		return leaderIn(k.State(), topic, partition)
	}
}

func (k *Cluster) checkPartition(topic harness.Topic, partition int) {
	k.t.Helper()
	if topic.Name == "" || partition < 0 || topic.Partitions > 0 && partition >= topic.Partitions {
		k.must(fmt.Errorf("%w: topic %q has no partition %d; pass the topic that CreateTopic returned, and count from 0", harness.ErrInvalid, topic.Name, partition))
	}
}

func leaderIn(state harness.State, topic harness.Topic, number int) (int, error) {
	partition, known := state.Partition(topic.Name, number)
	switch {
	case !known:
		return harness.NoLeader, fmt.Errorf("no broker that answers knows %s", partition.Name())
	case partition.Leader == harness.NoLeader:
		return harness.NoLeader, errors.New(partition.String())
	}
	return partition.Leader, nil
}

// Log returns a node's log across all its restarts. On a leased cluster, it starts where the lease began.
func (k *Cluster) Log(node int) string {
	k.t.Helper()
	log, err := k.cluster.Log(node)
	k.must(err)
	return log
}

// Read returns all of a topic's records, in order of partition and offset.
func (k *Cluster) Read(topic harness.Topic) []harness.Record {
	k.t.Helper()
	contents, err := k.cluster.Read(k.Context(), topic.Name)
	k.must(err)
	return contents.Records
}

// Features returns the cluster's feature levels by name.
func (k *Cluster) Features() map[string]harness.Feature {
	k.t.Helper()
	features, err := k.cluster.Features(k.Context())
	k.must(err)
	return features
}

// UpgradeFeature raises a feature's level, and returns once the nodes have it.
func (k *Cluster) UpgradeFeature(name string, level int) {
	k.t.Helper()
	k.must(k.cluster.UpgradeFeature(k.Context(), name, level))
}

// RunTool runs one of Kafka's command-line tools. A non-zero exit code does not fail the test.
func (k *Cluster) RunTool(tool harness.Tool) harness.ToolResult {
	k.t.Helper()
	result, err := k.cluster.RunTool(k.Context(), tool)
	k.must(err)
	return result
}
