// Package matchers has Gomega matchers for a cluster's state and for a history.
//
//	Eventually(k.State).Should(HaveNoQuorum())
//	Consistently(k.State).Should(HaveLeader(topic, 0, 2))
//	Expect(load.Finish()).To(Uphold(check.NoLoss))
//
// A failure prints the state, or the verdict with its timeline. When no broker
// answers, a matcher about brokers or partitions fails whether negated or not.
package matchers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/onsi/gomega/types"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// stateMatcher tests a harness.State. claim completes "Expected the cluster to".
type stateMatcher struct {
	claim string
	holds func(harness.State) (bool, error)
}

func (m stateMatcher) Match(actual any) (bool, error) {
	state, ok := actual.(harness.State)
	if !ok {
		return false, fmt.Errorf("this matcher needs a harness.State, not %T; pass k.State() or poll k.State", actual)
	}
	holds, err := m.holds(state)
	if err != nil {
		return false, fmt.Errorf("cannot tell whether it is true of the cluster to %s: %w\n%s", m.claim, err, state)
	}
	return holds, nil
}

func (m stateMatcher) FailureMessage(actual any) string {
	return fmt.Sprintf("Expected the cluster to %s. Its state:\n%s", m.claim, actual)
}

func (m stateMatcher) NegatedFailureMessage(actual any) string {
	return fmt.Sprintf("Expected the cluster not to %s. Its state:\n%s", m.claim, actual)
}

// HaveQuorum matches a state that has an active controller, followed by a majority of the voters.
func HaveQuorum() types.GomegaMatcher {
	return stateMatcher{"have a quorum", func(s harness.State) (bool, error) { return s.HasQuorum(), nil }}
}

// HaveNoQuorum matches a state in which no controller is the leader or still acts as one.
func HaveNoQuorum() types.GomegaMatcher {
	return stateMatcher{"have no quorum", func(s harness.State) (bool, error) {
		return !s.HasQuorum() && !slices.ContainsFunc(s.Nodes, func(n harness.Node) bool { return n.Leading }), nil
	}}
}

// HaveActiveController matches a state whose quorum is led by one of these nodes.
func HaveActiveController(anyOf ...int) types.GomegaMatcher {
	return stateMatcher{"have its quorum led by " + oneOf(anyOf), func(s harness.State) (bool, error) {
		if len(anyOf) == 0 {
			return false, errors.New("no node was named")
		}
		return slices.Contains(anyOf, s.Quorum.Leader), checkNodes(s, anyOf)
	}}
}

func oneOf(ids []int) string {
	if len(ids) == 1 {
		return errmsg.Nodes(ids)
	}
	return "one of " + errmsg.Nodes(ids)
}

// checkNodes keeps a mistyped id from passing a negated assertion.
func checkNodes(s harness.State, ids []int) error {
	for _, id := range ids {
		if _, known := s.Node(id); !known {
			return fmt.Errorf("there is no node %d", id)
		}
	}
	return nil
}

var errNoBroker = errors.New("no broker answers")

func partitionMatcher(topic harness.Topic, number int, named []int, claim string, holds func(harness.Partition) bool) types.GomegaMatcher {
	return stateMatcher{fmt.Sprintf("have %s/%d %s", topic.Name, number, claim), func(s harness.State) (bool, error) {
		partition, known := s.Partition(topic.Name, number)
		switch {
		case s.Source == 0:
			return false, errNoBroker
		case !known:
			return false, errors.New("there is no such partition")
		}
		return holds(partition), checkNodes(s, named)
	}}
}

// HaveLeader matches a state in which a partition is led by one of these brokers, or by any if none is named.
func HaveLeader(topic harness.Topic, partition int, anyOf ...int) types.GomegaMatcher {
	claim := "led by " + oneOf(anyOf)
	if len(anyOf) == 0 {
		claim = "led by any broker"
	}
	return partitionMatcher(topic, partition, anyOf, claim, func(p harness.Partition) bool {
		return p.Leader != harness.NoLeader && (len(anyOf) == 0 || slices.Contains(anyOf, p.Leader))
	})
}

// HaveInSync matches a state in which a partition's ISR is exactly these brokers, or all its replicas if none is named.
func HaveInSync(topic harness.Topic, partition int, isr ...int) types.GomegaMatcher {
	if len(isr) == 0 {
		return partitionMatcher(topic, partition, isr, "in sync on every replica", harness.Partition.InSync)
	}
	isr = slices.Sorted(slices.Values(isr))
	return partitionMatcher(topic, partition, isr, "in sync on exactly "+errmsg.Nodes(isr), func(p harness.Partition) bool {
		return slices.Equal(p.ISR, isr)
	})
}

// HaveFenced matches a state in which exactly these brokers are fenced; with none named, no broker.
func HaveFenced(brokers ...int) types.GomegaMatcher {
	brokers = slices.Sorted(slices.Values(brokers))
	return stateMatcher{"have these brokers fenced: " + errmsg.Numbers(brokers), func(s harness.State) (bool, error) {
		if s.Source == 0 {
			return false, errNoBroker
		}
		return slices.Equal(s.Fenced, brokers), checkNodes(s, brokers)
	}}
}

// BeHealthy matches a state whose Health is nil.
func BeHealthy() types.GomegaMatcher {
	return stateMatcher{"be healthy", func(s harness.State) (bool, error) { return s.Health() == nil, nil }}
}
