package control

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyAVoteForItselfThatANodeLostIsDropped(t *testing.T) {
	g := NewWithT(t)
	state := func(leader, voted int) []byte {
		return fmt.Appendf(nil, `{"clusterId":"","leaderId":%d,"leaderEpoch":7,"votedId":%d,"currentVoters":[{"voterId":2}],"data_version":0}`, leader, voted)
	}
	updated, lost := withoutLostVote(state(1, 2), 2)
	g.Expect(lost).To(BeTrue())
	g.Expect(updated).To(MatchJSON(state(1, -1)))

	for name, kept := range map[string][]byte{
		"it won": state(2, 2), "the election is open": state(-1, 2), "it voted for another": state(1, 3), "it did not vote": state(1, -1),
		"no file": nil, "a torn file": state(1, 2)[:60],
	} {
		_, lost := withoutLostVote(kept, 2)
		g.Expect(lost).To(BeFalse(), name)
	}
}
