package harness

import (
	"testing"

	. "github.com/onsi/gomega"
)

// agreeingViews are those of three healthy combined nodes, led by node 1.
func agreeingViews() []view {
	var views []view
	for id := 1; id <= 3; id++ {
		views = append(views, view{unfenced: []int{1, 2, 3}, Node: Node{
			ID: id, Broker: true, Controller: true, Status: Running, Quorum: Quorum{Leader: 1, Epoch: 4},
			Partitions: []Partition{{Topic: "orders", Leader: 1, Replicas: []int{1, 2, 3}, ISR: []int{1, 2, 3}}},
		}})
	}
	views[0].Leading, views[0].Quorum.Voters = true, []int{1, 2, 3}
	return views
}

func TestALeaderCountsOnlyWithAMajority(t *testing.T) {
	g, views := NewWithT(t), agreeingViews()
	views[1].Quorum = Quorum{Leader: NoLeader, Epoch: 5}
	g.Expect(merge(views).Quorum.Leader).To(Equal(1))
	views[2].Quorum = Quorum{Leader: 1, Epoch: 3}
	g.Expect(merge(views).Quorum).To(Equal(Quorum{Leader: NoLeader}))
}

func TestAZombiesViewLoses(t *testing.T) {
	g, views := NewWithT(t), agreeingViews()
	for i := 1; i <= 2; i++ {
		views[i].Quorum, views[i].unfenced = Quorum{Leader: 2, Epoch: 5, Voters: []int{1, 2, 3}}, []int{2, 3}
		views[i].Partitions[0].Leader, views[i].Partitions[0].LeaderEpoch, views[i].Partitions[0].ISR = 3, 1, []int{2, 3}
	}
	views[1].Leading, views[1].fetched = true, map[int]int64{1: -1, 2: 90, 3: 88}
	state := merge(views)
	g.Expect(state.Source).To(Equal(2))
	g.Expect(state.String()).To(Equal(`    quorum       led by node 2 in epoch 5; voters 1 2 3; observers none; high watermark 0
    node 1       broker and controller, running, fenced, leads epoch 4
    node 2       broker and controller, running, leads epoch 5
    node 3       broker and controller, running, follows node 2 in epoch 5
    partition    orders/0 led by node 3, in sync: 2 3 (replicas 1 2 3)`))
}

func TestALeaderNeverSeemsToGoBack(t *testing.T) {
	views := agreeingViews()
	views[0].fetched = map[int]int64{1: 90}
	views[2].Partitions[0].Leader, views[2].Partitions[0].LeaderEpoch = 2, 1
	NewWithT(t).Expect(merge(views).Partitions).To(ConsistOf(HaveField("Leader", 2)))
}

func TestADeletedTopicIsForgottenAndItsNamesakeIsNew(t *testing.T) {
	g, seen, state := NewWithT(t), map[subject]string{}, merge(agreeingViews())
	notes := func() (noted []string) {
		noteChanges(seen, state, func(text string) { noted = append(noted, text) })
		forgetDeleted(state, seen)
		return noted
	}
	const led = "orders/0 led by node 1, in sync: 1 2 3"
	g.Expect(notes()).To(ContainElement(led))
	g.Expect(notes()).To(BeEmpty())
	remembered, views := len(seen), agreeingViews()
	for _, v := range views {
		v.Partitions[0].TopicID[0]++
	}
	state = merge(views)
	g.Expect(notes()).To(Equal([]string{led}))
	g.Expect(seen).To(HaveLen(remembered))
}

func TestHealthNamesWhatIsWrong(t *testing.T) {
	g := NewWithT(t)
	g.Expect(merge(agreeingViews()).Health()).To(Succeed())
	for complaint, spoil := range map[string]func([]view){
		"node 2 is paused":   func(v []view) { v[1].Status = Paused },
		"there is no quorum": func(v []view) { v[0].Leading = false },
		"fenced: node 3":     func(v []view) { v[0].unfenced = []int{1, 2} },
		"orders/0 led by node 1, in sync: 1 2, of replicas 1 2 3": func(v []view) { v[0].Partitions[0].ISR = []int{1, 2} },
		"node 3 does not answer":                                  func(v []view) { v[2].Problem = "node 3 does not answer" },
		"node 3 does not follow node 1 in epoch 4":                func(v []view) { v[2].Quorum.Epoch = 3 },
		"node 3 has other metadata than node 1":                   func(v []view) { v[2].Partitions = nil },
	} {
		views := agreeingViews()
		spoil(views)
		g.Expect(merge(views).Health()).To(MatchError(complaint))
	}
}
