package harness

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestTopicDefaults(t *testing.T) {
	g := NewWithT(t)
	shape := func(partitions, replicas, minISR int) OmegaMatcher {
		return And(HaveField("Name", HavePrefix("topic-")), HaveField("Partitions", partitions), HaveField("Replicas", replicas), HaveField("MinISR", minISR))
	}
	g.Expect(Topic{}.resolve([]int{1})).To(shape(1, 1, 1))
	g.Expect(Topic{}.resolve([]int{1, 2, 3, 4})).To(shape(1, 3, 2))
	g.Expect(Topic{Placement: [][]int{{1, 2}, {2, 3}, {3, 1}}}.resolve([]int{1, 2, 3})).To(shape(3, 2, 1))
}

func TestAnImpossibleTopicIsRefused(t *testing.T) {
	for complaint, topic := range map[string]Topic{
		`4 replicas cannot be placed on 3 brokers; use 1 to 3`: {Replicas: 4},
		`-1 replicas cannot be placed`:                         {Replicas: -1},
		`3 of 2 replicas can never be in sync`:                 {Replicas: 2, MinISR: 3},
		`Partitions +-1 is out of range`:                       {Partitions: -1},
		`(?s)"a b".*not a topic name`:                          {Name: "a b"},
		`(?s)"\.\.".*not a topic name`:                         {Name: ".."},
		`(?s)xxx".*not a topic name`:                           {Name: strings.Repeat("x", 250)},
		`set MinISR instead`:                                   {Settings: map[string]string{"min.insync.replicas": "2"}},
		`it places 1 partitions, not 2`:                        {Partitions: 2, Placement: [][]int{{1}}},
		`Placement\[0\] +\[1 1\] is not 2 different brokers`:   {Placement: [][]int{{1, 1}}},
		`Placement\[1\] +\[3\] is not 2 different brokers`:     {Placement: [][]int{{1, 2}, {3}}},
		`Placement\[0\] +\[\] is not 1 different brokers`:      {Placement: [][]int{{}}},
		`node 4 is not a broker; the brokers are 1 2 3`:        {Placement: [][]int{{4}}},
	} {
		_, err := topic.resolve([]int{1, 2, 3})
		NewWithT(t).Expect(err).To(And(MatchError(ErrInvalid), MatchError(MatchRegexp(complaint))))
	}
}
