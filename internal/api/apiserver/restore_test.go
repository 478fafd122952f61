package apiserver

import (
	"context"
	"fmt"
	"net"
	"os"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
)

// jobCounter reports how many of a lease's jobs are still running when it is asked to restore the cluster.
type jobCounter struct {
	provider
	running chan int
}

func (p jobCounter) restore(ctx context.Context, ended *lease) {
	running := 0
	for _, job := range ended.jobs.all() {
		if !job.Progress().Ended {
			running++
		}
	}
	p.provider.restore(ctx, ended)
	p.running <- running
}

func TestRestoringAnExternalCluster(t *testing.T) {
	g, name := NewWithT(t), fmt.Sprint("restore-test-", os.Getpid())
	owner, err := harness.Start(t.Context(), harness.Config{Brokers: 1})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(owner.Stop()).To(Succeed()) }()
	server, err := Listen(t.Context(), name)
	g.Expect(err).NotTo(HaveOccurred())
	defer server.Close()
	restored := make(chan int, 8)
	server.serveLeases(jobCounter{&external{cluster: owner}, restored})
	attach := func(t *testing.T) *harness.Cluster {
		cluster, err := harness.Attach(t.Context(), harness.Lease{Name: name})
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		t.Cleanup(func() { _ = cluster.Stop() })
		return cluster
	}

	// A tool that outlived the deletion could create its topic again.
	t.Run("stops the lease's tools first", func(t *testing.T) {
		g, cluster := NewWithT(t), attach(t)
		consumer := harness.Tool{Name: "kafka-console-consumer", Args: []string{"--bootstrap-server", "{bootstrap}", "--topic", "idle"}}
		g.Expect(cluster.StartTool(t.Context(), consumer)).Error().NotTo(HaveOccurred())
		g.Expect(cluster.Stop()).To(Succeed())
		g.Expect(<-restored).To(BeZero())
	})

	t.Run("retries a failed heal before the next lease", func(t *testing.T) {
		g, cluster := NewWithT(t), attach(t)
		topic, err := cluster.CreateTopic(t.Context(), harness.Topic{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(chaos.Inject(t.Context(), cluster, chaos.Refuse(chaos.Node(1)).Traffic(chaos.Client))).Error().NotTo(HaveOccurred())
		// The fault closed the broker's port, and a heal cannot open it while this listens there.
		listener, err := net.Listen("tcp4", owner.Bootstrap()[0])
		g.Expect(err).NotTo(HaveOccurred())
		defer listener.Close()
		g.Expect(cluster.Stop()).To(Succeed())
		<-restored
		g.Expect(harness.Attach(t.Context(), harness.Lease{Name: name})).Error().
			To(MatchError(And(ContainSubstring("heal the faults of an earlier lease"), ContainSubstring("address already in use"))))

		g.Expect(listener.Close()).To(Succeed())
		state, err := attach(t).State(t.Context())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(state.Health()).To(Succeed())
		g.Expect(state.Topic(topic.Name)).To(BeEmpty())
	})
}
