package timeline

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

func TestTrimKeepsWhatStillHolds(t *testing.T) {
	g, r := NewWithT(t), NewRecorder(nil)
	endOver, endInForce := r.BeginFault(history.Fault{Spelling: "over", Nodes: nil}), r.BeginFault(history.Fault{Spelling: "in force"})
	g.Eventually(r.Now).Should(BeNumerically(">", 0)) // An end of 0 means in force, and some clocks are coarse.
	endOver(false)
	r.Note("long ago")
	r.Change(history.Change{Node: &history.NodeState{ID: 1, Status: "down"}})
	r.Change(history.Change{Partition: &history.PartitionState{Topic: "orders"}})
	r.Change(history.Change{Node: &history.NodeState{ID: 1, Status: "running"}})

	r.Trim()
	g.Expect(r.Events()).To(BeEmpty())
	g.Expect(r.Changes()).To(ConsistOf(HaveField("Node.Status", "running")))
	endOver(true)
	g.Expect(r.Faults()).To(ConsistOf(And(HaveField("Spelling", "in force"), HaveField("End", BeZero()))))
	endInForce(true)
	g.Expect(r.Faults()).To(ConsistOf(HaveField("MetNoTraffic", true)))
}
