package harness

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// NoLeader is the leader id when there is no leader.
const NoLeader = -1

// Status is what a node's process is doing.
type Status string

// The statuses.
const (
	Running = Status(control.Running)
	Paused  = Status(control.Paused)
	Down    = Status(control.Down)
)

// State is a snapshot of the cluster. Nodes can disagree, so it has each node's own view
// as well as the most recent information among them.
type State struct {
	// Nodes are in order of id.
	Nodes []Node
	// Quorum is the view of the active controller: a node that leads, and that a majority of
	// the voters follow. If there is none, its Leader is NoLeader and the rest is zero.
	Quorum Quorum
	// Fenced lists the brokers that are fenced or not registered.
	Fenced []int
	// Partitions are in order of topic and number.
	Partitions []Partition
	// Source is the broker with the newest metadata, which Fenced and Partitions
	// come from. It is 0, and they are empty, if no broker answered.
	Source int
}

// Node is one node, and its own view.
type Node struct {
	ID                 int
	Broker, Controller bool
	Rack               string
	// Kafka is the release that the node runs.
	Kafka  string
	Status Status
	// Address is where clients on this machine reach a broker.
	Address string
	// Problem says why a running node did not answer. A broker answers only after it is first unfenced.
	Problem string

	// Quorum is what the node believes. Only a leader knows more than Leader and Epoch.
	Quorum Quorum
	// Leading is whether the node acts as the quorum's leader. An isolated leader still does for a while.
	Leading bool
	// Partitions is the metadata that a broker would return to a client.
	Partitions []Partition
}

// Quorum is a view of the Raft quorum that keeps the metadata log.
type Quorum struct {
	Leader, Epoch int
	HighWatermark int64
	Voters        []int
	// Observers follow the log without a vote. Kafka lists one for 5 minutes after its last fetch.
	Observers []int
}

// Partition is a view of one partition.
type Partition struct {
	Topic string
	// TopicID changes when a topic is deleted and created again.
	TopicID             [16]byte
	Number              int
	Leader, LeaderEpoch int
	// Replicas start with the preferred leader. ISR and Offline are sorted.
	Replicas, ISR, Offline []int
}

// Name returns the partition as TOPIC/NUMBER.
func (p Partition) Name() string { return fmt.Sprintf("%s/%d", p.Topic, p.Number) }

func (p Partition) String() string {
	if p.Leader == NoLeader {
		return p.Name() + " has no leader"
	}
	return fmt.Sprintf("%s led by node %d, in sync: %s", p.Name(), p.Leader, errmsg.Numbers(p.ISR))
}

// InSync reports whether the partition has a leader, and every replica is in its ISR.
func (p Partition) InSync() bool { return p.Leader != NoLeader && len(p.ISR) == len(p.Replicas) }

func (p Partition) internal() bool { return strings.HasPrefix(p.Topic, "__") }

// Answers reports whether the node is running and gave its view.
func (n Node) Answers() bool { return n.Status == Running && n.Problem == "" }

// Partition returns the broker's own view of a partition.
func (n Node) Partition(topic string, number int) (Partition, bool) {
	return findPartition(n.Partitions, topic, number)
}

// Partition returns the newest view of a partition.
func (s State) Partition(topic string, number int) (Partition, bool) {
	return findPartition(s.Partitions, topic, number)
}

func findPartition(partitions []Partition, topic string, number int) (Partition, bool) {
	if i := slices.IndexFunc(partitions, func(p Partition) bool { return p.Topic == topic && p.Number == number }); i >= 0 {
		return partitions[i], true
	}
	return Partition{Topic: topic, Number: number, Leader: NoLeader}, false
}

// Topic returns the newest view of a topic's partitions, which is empty if it does not exist.
func (s State) Topic(name string) []Partition {
	return slices.DeleteFunc(slices.Clone(s.Partitions), func(p Partition) bool { return p.Topic != name })
}

// Node returns a node by id.
func (s State) Node(id int) (Node, bool) {
	if i := slices.IndexFunc(s.Nodes, func(n Node) bool { return n.ID == id }); i >= 0 {
		return s.Nodes[i], true
	}
	return Node{}, false
}

// HasQuorum reports whether there is an active controller.
func (s State) HasQuorum() bool { return s.Quorum.Leader > 0 }

// Serving returns the brokers that are running and not fenced.
func (s State) Serving() []Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n Node) bool {
		return !n.Broker || n.Status != Running || slices.Contains(s.Fenced, n.ID)
	})
}

// Health returns nil if every node runs and follows the active controller, no broker is fenced,
// every replica is in sync, and all brokers agree on that. Otherwise it returns the first problem.
func (s State) Health() error {
	for _, n := range s.Nodes {
		if n.Status != Running {
			return fmt.Errorf("node %d is %s", n.ID, n.Status)
		}
	}
	if !s.HasQuorum() {
		return errors.New("there is no quorum")
	}
	if len(s.Fenced) > 0 {
		return fmt.Errorf("fenced: %s", errmsg.Nodes(s.Fenced))
	}
	for _, p := range s.Partitions {
		if !p.InSync() {
			return fmt.Errorf("%s, of replicas %s", p, errmsg.Numbers(p.Replicas))
		}
	}
	for _, n := range s.Nodes {
		switch {
		case n.Problem != "":
			return errors.New(n.Problem)
		case !n.follows(s.Quorum):
			return fmt.Errorf("node %d does not follow node %d in epoch %d", n.ID, s.Quorum.Leader, s.Quorum.Epoch)
		case n.Broker && !slices.EqualFunc(n.Partitions, s.Partitions, Partition.same):
			return fmt.Errorf("node %d has other metadata than node %d", n.ID, s.Source)
		}
	}
	return nil
}

func (n Node) follows(q Quorum) bool { return n.Quorum.Leader == q.Leader && n.Quorum.Epoch == q.Epoch }

func (p Partition) same(other Partition) bool {
	return p.TopicID == other.TopicID && p.Number == other.Number && p.Leader == other.Leader &&
		p.LeaderEpoch == other.LeaderEpoch && slices.Equal(p.ISR, other.ISR)
}

// String formats the state on a few lines. It leaves out internal partitions that are in sync.
func (s State) String() string {
	lines := []errmsg.Line{{Label: "quorum", Text: "none"}}
	if s.HasQuorum() {
		lines[0].Text = fmt.Sprintf("led by node %d in epoch %d; voters %s; observers %s; high watermark %d", s.Quorum.Leader,
			s.Quorum.Epoch, errmsg.Numbers(s.Quorum.Voters), errmsg.Numbers(s.Quorum.Observers), s.Quorum.HighWatermark)
	}
	for _, n := range s.Nodes {
		lines = append(lines, errmsg.Line{Label: fmt.Sprintf("node %d", n.ID), Text: s.describe(n)})
	}
	for _, p := range s.Partitions {
		if !p.internal() || !p.InSync() {
			lines = append(lines, errmsg.Line{Label: "partition", Text: fmt.Sprintf("%s (replicas %s)", p, errmsg.Numbers(p.Replicas))})
		}
	}
	return strings.TrimRight(errmsg.Table(lines), "\n")
}

func (s State) describe(n Node) string {
	role := "broker and controller"
	if !n.Broker {
		role = "controller"
	} else if !n.Controller {
		role = "broker"
	}
	words := []string{role, string(n.Status)}
	if slices.Contains(s.Fenced, n.ID) {
		words = append(words, "fenced")
	}
	switch {
	case n.Status != Running:
	case n.Leading:
		words = append(words, fmt.Sprintf("leads epoch %d", n.Quorum.Epoch))
	case n.Quorum.Leader == NoLeader || n.Quorum.Leader == n.ID:
		words = append(words, fmt.Sprintf("has no leader in epoch %d", n.Quorum.Epoch))
	default:
		words = append(words, fmt.Sprintf("follows node %d in epoch %d", n.Quorum.Leader, n.Quorum.Epoch))
	}
	if n.Problem != "" {
		words = append(words, n.Problem)
	}
	return strings.Join(words, ", ")
}
