package control

import (
	"encoding/json"
	"fmt"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
)

func quorumStateFile(id int) string { return nodeDir(id) + "/" + kraft.QuorumStateFile }

// Election is the outcome of the latest election that a node knows of.
type Election struct {
	Leader int `json:"leaderId"`
	Epoch  int `json:"leaderEpoch"`
}

// Election reads a node's quorum-state file. No request returns this: a controller
// reports its epoch only while it leads, and a broker forwards the request.
func (c *Cluster) Election(id int) (Election, error) {
	var election Election
	content, err := c.site.Agent().Read(quorumStateFile(id))
	if err == nil {
		err = json.Unmarshal(content, &election)
	}
	if err != nil {
		return Election{Leader: -1}, fmt.Errorf("node %d has recorded no election: %w", id, err)
	}
	return election, nil
}

// clearLostVote returns the file to write, if any, so that a controller that is down forgets an election that it lost.
// Kafka would resume the candidacy at its next start, and crash if the node has been removed from the voters since.
func (c *Cluster) clearLostVote(id int) []agent.File {
	// A file that is absent or damaged is Kafka's to deal with.
	content, _ := c.site.Agent().Read(quorumStateFile(id))
	if updated, lost := withoutLostVote(content, id); lost {
		return []agent.File{{Path: quorumStateFile(id), Data: updated}}
	}
	return nil
}

// withoutLostVote drops a node's vote for itself once another is known to lead the epoch.
// That is safe: a node that knows an epoch's leader grants no vote in it.
func withoutLostVote(quorumState []byte, id int) (updated []byte, lost bool) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(quorumState, &fields) != nil {
		return nil, false
	}
	const nobody = "-1"
	self, leader := fmt.Sprint(id), string(fields["leaderId"])
	if string(fields["votedId"]) != self || leader == self || leader == nobody {
		return nil, false
	}
	fields["votedId"] = json.RawMessage(nobody)
	updated, err := json.Marshal(fields)
	return updated, err == nil
}
