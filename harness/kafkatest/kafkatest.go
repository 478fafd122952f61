// Package kafkatest ties a cluster to a test: it cleans up, fails the test on an error, and keeps evidence.
//
//	k := kafkatest.Start(t, harness.Config{Brokers: 3})
//	topic := k.CreateTopic(harness.Topic{Partitions: 1, Replicas: 3, MinISR: 2})
//
//	load := k.Produce(topic, publish)
//	load.AwaitMoreAcks(100)
//	crash := k.Inject(chaos.Kill(chaos.LeaderOf(topic, 0)))
//	load.AwaitMoreAcks(100)
//	crash.Heal()
//
//	k.Verify(load.Finish(), check.NoLoss, check.NoDuplicates)
//
// Under Ginkgo, pass GinkgoTB(). As with t.Fatal, call the methods only from the test's own
// goroutine; [Cluster.Harness] has the same operations for others, and returns errors.
package kafkatest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
)

// Cluster is a cluster that belongs to one test.
type Cluster struct {
	t       testing.TB
	cluster *harness.Cluster
	loads   []*Load
	faults  []*Active
	// failed is whether this package has failed the test, and so has named the evidence.
	failed      bool
	evidenceDir string
}

// Start returns a cluster that is ready for use, and removes it when the test ends. It fails
// the test on a machine that has neither Docker nor Java; StartOrSkip skips instead.
func Start(t testing.TB, config harness.Config) *Cluster {
	t.Helper()
	return start(t, config, false)
}

// StartOrSkip is Start, but skips the test on a machine that has no runtime.
func StartOrSkip(t testing.TB, config harness.Config) *Cluster {
	t.Helper()
	return start(t, config, true)
}

func start(t testing.TB, config harness.Config, maySkip bool) *Cluster {
	t.Helper()
	if config.Log == nil {
		config.Log = t.Output()
	}
	k := &Cluster{t: t}
	// The clean-up is registered first, because Ginkgo runs clean-ups on an interrupt without waiting for this call.
	starting, abandon := context.WithCancel(context.Background())
	started := make(chan struct{})
	t.Cleanup(func() {
		t.Helper()
		abandon()
		if <-started; k.cluster != nil {
			k.finish()
		}
	})
	var err error
	k.cluster, err = harness.Start(starting, config)
	close(started)

	if maySkip && errors.Is(err, harness.ErrNoRuntime) {
		t.Skip(err)
	}
	if failed, ok := errors.AsType[*harness.StartError](err); ok {
		t.Fatalf("%s\n%s", blame(err), k.keep(failed.Logs, nil))
	}
	if err != nil {
		t.Fatal(blame(err))
	}
	return k
}

// finish stops the cluster before it reports anything, because under Ginkgo a report does not return.
func (k *Cluster) finish() {
	k.t.Helper()
	for _, load := range k.loads {
		load.abandon()
	}
	var problem error
	if cause := context.Cause(k.cluster.Context()); !errors.Is(cause, harness.ErrStopped) {
		problem = cause
		for _, fault := range k.faults {
			problem = cmp.Or(problem, fault.active.CheckTraffic())
		}
	}
	stopErr := k.cluster.Stop()
	switch {
	case stopErr != nil:
		k.fail(blame(stopErr))
	case k.failed:
		k.evidence()
	case problem != nil:
		k.fail(blame(problem))
	case k.t.Failed():
		k.t.Log("\n" + k.evidence())
	}
}

// blame says whose failure an error is, so that nobody debugs their client over it.
func blame(err error) string {
	switch {
	case errors.Is(err, harness.ErrInvalid):
		return err.Error()
	case errors.Is(err, chaos.ErrNoTraffic):
		return "inconclusive: " + err.Error()
	}
	return "environment: " + err.Error()
}

func (k *Cluster) fail(message string) {
	k.t.Helper()
	k.failed = true
	k.t.Fatalf("%s\n%s", message, k.evidence())
}

func (k *Cluster) must(err error) {
	k.t.Helper()
	if err != nil {
		k.fail(blame(err))
	}
}

// Harness returns the cluster itself, whose methods return errors.
func (k *Cluster) Harness() *harness.Cluster { return k.cluster }

// Context ends when the test does, or when a node exits and no fault explains it.
// Pass it to your client, so that its calls end then too.
func (k *Cluster) Context() context.Context { return k.cluster.Context() }

// Bootstrap returns the brokers' addresses, for any client on this machine.
func (k *Cluster) Bootstrap() []string { return k.cluster.Bootstrap() }

// CreateTopic returns the topic with its defaults filled in, once every broker knows its leaders.
func (k *Cluster) CreateTopic(topic harness.Topic) harness.Topic {
	k.t.Helper()
	topic, err := k.cluster.CreateTopic(k.Context(), topic)
	k.must(err)
	return topic
}

// Active is a fault that was injected.
type Active struct {
	k      *Cluster
	active *chaos.Active
}

// Inject fires a fault, and returns once its effect is observed. The fault need not be healed.
func (k *Cluster) Inject(fault chaos.Fault) *Active {
	k.t.Helper()
	active, err := chaos.Inject(k.Context(), k.cluster, fault)
	k.must(err)
	k.faults = append(k.faults, &Active{k, active})
	return k.faults[len(k.faults)-1]
}

// Heal undoes this fault and no other. It may be repeated. A network fault
// that no traffic met fails the test as inconclusive.
func (a *Active) Heal() {
	a.k.t.Helper()
	a.k.must(a.active.Heal(a.k.Context()))
}

// Nodes returns the nodes that the fault struck or added, in order of id.
func (a *Active) Nodes() []int { return a.active.Nodes() }

// Node returns the one node that the fault struck or added.
func (a *Active) Node() int {
	a.k.t.Helper()
	nodes := a.Nodes()
	if len(nodes) != 1 {
		a.k.must(fmt.Errorf("%w: %s is not about exactly one node; call Nodes", harness.ErrInvalid, a.active))
	}
	return nodes[0]
}

// HealAll heals every fault that is in force, the latest first.
func (k *Cluster) HealAll() {
	k.t.Helper()
	for _, fault := range slices.Backward(k.faults) {
		fault.Heal()
	}
}

// AwaitHealthy returns once every node runs, the quorum has a leader, no broker is fenced,
// and every replica is in sync. It heals nothing.
func (k *Cluster) AwaitHealthy() {
	k.t.Helper()
	k.must(k.cluster.AwaitHealthy(k.Context()))
}
