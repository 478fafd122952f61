package control_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

func TestARemovedVoterThatLostTheLastElectionRestarts(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a cluster of its own")
	}
	g, k := NewWithT(t), kafkatest.Start(t, harness.Config{DynamicQuorum: true})
	nodes := control.Of(k.Harness())
	loser := k.Inject(chaos.RemoveVoter(chaos.StandbyController())).Node()
	// A node that has heard of a later topic has its own removal in its log.
	k.CreateTopic(harness.Topic{})

	down, quorum := k.Inject(chaos.Stop(chaos.Node(loser))), k.State().Quorum
	g.Expect(nodes.WriteQuorumState(loser, fmt.Appendf(nil,
		`{"leaderId":%d,"leaderEpoch":%d,"votedId":%d,"votedDirectoryId":"%s","data_version":1}`,
		quorum.Leader, quorum.Epoch, loser, nodes.Nodes()[loser-1].Directory))).To(Succeed())
	down.Heal()

	k.Inject(chaos.AddVoter().On(chaos.Node(loser)))
	g.Expect(k.State().Quorum.Voters).To(Equal([]int{1, 2, 3}))
}
