package matchers_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
)

var ordersTopic = harness.Topic{Name: "orders"}

// degraded has lost node 3, and with it the leader of partition 1.
func degraded() harness.State {
	return harness.State{
		Nodes:  []harness.Node{{ID: 1, Status: harness.Running, Leading: true}, {ID: 2, Status: harness.Running}, {ID: 3, Status: harness.Down}},
		Quorum: harness.Quorum{Leader: 1},
		Fenced: []int{3},
		Source: 1,
		Partitions: []harness.Partition{
			{Topic: "orders", Leader: 2, Replicas: []int{3, 2, 1}, ISR: []int{1, 2}},
			{Topic: "orders", Number: 1, Leader: harness.NoLeader, Replicas: []int{3}, ISR: []int{3}},
			{Topic: "orders", Number: 2, Leader: 1, Replicas: []int{1}, ISR: []int{1}},
		},
	}
}

func TestStateMatchers(t *testing.T) {
	g := NewWithT(t)
	for _, matcher := range []OmegaMatcher{
		HaveQuorum(), HaveActiveController(1), HaveActiveController(2, 1), HaveLeader(ordersTopic, 0), HaveLeader(ordersTopic, 0, 2),
		HaveInSync(ordersTopic, 0, 2, 1), HaveInSync(ordersTopic, 2), HaveFenced(3),
	} {
		g.Expect(degraded()).To(matcher)
		g.Expect(matcher.NegatedFailureMessage(degraded())).To(And(HavePrefix("Expected the cluster not to "), HaveSuffix(degraded().String())))
	}
	for _, matcher := range []OmegaMatcher{
		HaveNoQuorum(), HaveActiveController(2), HaveLeader(ordersTopic, 1), HaveLeader(ordersTopic, 0, 1, 3), HaveInSync(ordersTopic, 0),
		HaveInSync(ordersTopic, 0, 2), HaveInSync(ordersTopic, 1), HaveFenced(), HaveFenced(2, 3), BeHealthy(),
	} {
		g.Expect(degraded()).NotTo(matcher)
		g.Expect(matcher.FailureMessage(degraded())).To(And(HavePrefix("Expected the cluster to "), HaveSuffix(degraded().String())))
	}
}

func TestALeaderWithoutAMajorityIsNeitherAQuorumNorNone(t *testing.T) {
	g, state := NewWithT(t), degraded()
	state.Quorum = harness.Quorum{Leader: harness.NoLeader}
	g.Expect(state).NotTo(Or(HaveQuorum(), HaveNoQuorum()))
	state.Nodes[0].Leading = false
	g.Expect(state).To(HaveNoQuorum())
}

// An error fails an assertion whether it is negated or not, so a typo cannot make a test pass.
func TestWhatAStateCannotTellIsAnError(t *testing.T) {
	g := NewWithT(t)
	g.Expect(HaveQuorum().Match(degraded)).Error().To(MatchError(ContainSubstring("needs a harness.State")))
	g.Expect(HaveFenced().Match(harness.State{})).Error().To(MatchError(ContainSubstring("no broker answers")))
	g.Expect(HaveLeader(ordersTopic, 0).Match(harness.State{})).Error().To(MatchError(ContainSubstring("no broker answers")))
	g.Expect(HaveLeader(ordersTopic, 3).Match(degraded())).Error().To(MatchError(ContainSubstring("no such partition")))
	g.Expect(HaveActiveController().Match(degraded())).Error().To(MatchError(ContainSubstring("no node was named")))
	for _, matcher := range []OmegaMatcher{HaveActiveController(9), HaveLeader(ordersTopic, 0, 9), HaveInSync(ordersTopic, 0, 1, 9), HaveFenced(9)} {
		g.Expect(matcher.Match(degraded())).Error().To(MatchError(ContainSubstring("there is no node 9")))
	}
}
