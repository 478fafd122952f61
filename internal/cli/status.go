package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// status is a running cluster as up --json and status --json print it.
type status struct {
	Name      string   `json:"name"`
	Bootstrap []string `json:"bootstrap"`
	// Containers is how clients in containers reach the cluster. Only the docker runtime has it.
	Containers *containers     `json:"containers,omitzero"`
	Kafka      string          `json:"kafka"`
	Runtime    harness.Runtime `json:"runtime"`
	Healthy    bool            `json:"healthy"`
	// Controller is the active controller's id, or -1.
	Controller int                      `json:"activeController"`
	Nodes      []nodeStatus             `json:"nodes"`
	Partitions []history.PartitionState `json:"partitions"`
	// Faults are the spellings of the faults in force.
	Faults []string `json:"faults"`
	// Text is the status as the command prints it without --json. Only the API sets it.
	Text string `json:"text,omitzero"`

	state harness.State
	// faultLines are the same faults with the nodes that they affect.
	faultLines []string
}

type containers struct {
	Network   string   `json:"network"`
	Bootstrap []string `json:"bootstrap"`
}

type nodeStatus struct {
	ID     int            `json:"id"`
	Roles  []string       `json:"roles"`
	Status harness.Status `json:"status"`
	Fenced bool           `json:"fenced"`
}

func (s *upCluster) status(ctx context.Context) (status, error) {
	state, err := s.cluster.State(ctx)
	now := status{
		Name: s.plan.Name, Bootstrap: s.cluster.Bootstrap(), Kafka: s.cluster.Config().Kafka, Runtime: s.cluster.Config().Runtime,
		Healthy: err == nil && state.Health() == nil, Controller: state.Quorum.Leader, Partitions: []history.PartitionState{}, Faults: []string{}, state: state,
	}
	if network, err := s.cluster.Network(); err == nil {
		now.Containers = &containers{network.Name, network.Bootstrap}
	}
	for _, n := range state.Nodes {
		now.Nodes = append(now.Nodes, nodeStatus{n.ID, kraft.Node{Broker: n.Broker, Controller: n.Controller}.Roles(), n.Status, slices.Contains(state.Fenced, n.ID)})
	}
	for _, p := range state.Partitions {
		if !strings.HasPrefix(p.Topic, "__") {
			now.Partitions = append(now.Partitions, history.PartitionState{Topic: p.Topic, Number: p.Number, Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR})
		}
	}
	for _, active := range s.inForce() {
		now.Faults, now.faultLines = append(now.Faults, active.Fault().String()), append(now.faultLines, active.String())
	}
	return now, err
}

func (s status) addresses() []errmsg.Line {
	lines := []errmsg.Line{{Label: "bootstrap", Text: strings.Join(s.Bootstrap, ",")}}
	if s.Containers != nil {
		lines = append(lines, errmsg.Line{Label: "containers", Text: strings.Join(s.Containers.Bootstrap, ",") + " on the network " + s.Containers.Network})
	}
	return lines
}

func (s status) String() string {
	health := "healthy"
	if err := s.state.Health(); err != nil {
		health = "not healthy: " + err.Error()
	}
	// Kafka's own partitions would crowd out the user's.
	shown := s.state
	shown.Partitions = slices.DeleteFunc(slices.Clone(shown.Partitions), func(p harness.Partition) bool { return strings.HasPrefix(p.Topic, "__") })
	faults := errmsg.Line{Label: "faults", Text: cmp.Or(strings.Join(s.faultLines, "\n"), "none")}
	return fmt.Sprintf("%s, Kafka %s on the %s runtime, %s\n%s%s\n", s.Name, s.Kafka, s.Runtime, health, errmsg.Table(append(s.addresses(), faults)), shown)
}
