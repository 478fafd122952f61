//go:build linux && soak

package acceptance

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

// usage is the resources of this process, which runs the clusters and, on the local runtime, their links.
type usage struct{ Goroutines, Files, HeapKB int }

func measure(t *testing.T) usage {
	runtime.GC()
	runtime.GC() // The first collection does not free what sync.Pools hold.
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	files, err := os.ReadDir("/proc/self/fd")
	expectations(t).Expect(err).NotTo(HaveOccurred())
	return usage{runtime.NumGoroutine(), len(files), int(memory.HeapAlloc >> 10)}
}

// The connections between nodes come and go. This slack allows for them, and not for a leak in even one kind of fault.
const slackGoroutines, slackFiles, slackHeapKB = 50, 40, 1000

// staysFlat takes some steps before it measures, so that pools have filled.
func staysFlat(t *testing.T, steps int, measure func(*testing.T) usage, step func(t *testing.T, n int)) {
	take := func(from, to int) usage {
		for n := from; n < to; n++ {
			if !t.Run(fmt.Sprint(n), func(t *testing.T) { step(t, n) }) {
				t.FailNow()
			}
		}
		return measure(t)
	}
	warmUp := steps / 5
	before := take(0, warmUp)
	after := take(warmUp, warmUp+steps)
	t.Logf("over %d steps: %+v, then %+v", steps, before, after)
	g := expectations(t)
	g.Eventually(func() usage { return measure(t) }).Should(And(
		HaveField("Goroutines", BeNumerically("<", before.Goroutines+slackGoroutines)),
		HaveField("Files", BeNumerically("<", before.Files+slackFiles)),
		HaveField("HeapKB", BeNumerically("<", before.HeapKB+slackHeapKB)),
	))
}

func TestSoakLeases(t *testing.T) {
	shared := kafkatest.Share(harness.Config{})
	t.Cleanup(func() { expectations(t).Expect(shared.Stop()).To(Succeed()) })
	staysFlat(t, 200, measure, func(t *testing.T, _ int) {
		k := shared.Lease(t)
		load := k.Load(k.CreateTopic(harness.Topic{}), workload.Producer{}, workload.Consumer{})
		load.AwaitMoreProcessed(3)
		k.Verify(load.Finish(), check.NoLoss, check.AllConsumed)
	})
}

func TestSoakFaultCycles(t *testing.T) {
	g := expectations(t)
	cluster, err := harness.Start(t.Context(), harness.Config{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(cluster.Stop()).To(Succeed()) })
	topic, err := cluster.CreateTopic(t.Context(), harness.Topic{})
	g.Expect(err).NotTo(HaveOccurred())
	quick := []chaos.Fault{
		chaos.Latency(chaos.Brokers(), time.Millisecond),
		chaos.Isolate(chaos.Brokers()).Traffic(chaos.Client),
		chaos.Reset(chaos.Brokers()).Traffic(chaos.Client),
		chaos.Blackhole(chaos.Brokers()).Traffic(chaos.Client),
		chaos.Hold(wire.Metadata),
		chaos.Drop(wire.Metadata),
		chaos.Slice(chaos.Brokers(), 64),
	}
	// One test's logs, trace and timeline are its evidence, and are meant to grow. Nothing else is.
	withoutRecords := func(t *testing.T) usage {
		with := measure(t)
		control.Of(cluster).TrimRecords()
		control.ViewOf(cluster).Timeline().Trim()
		without := measure(t)
		t.Logf("the records took %d KB", with.HeapKB-without.HeapKB)
		return without
	}
	staysFlat(t, 1000, withoutRecords, func(t *testing.T, n int) {
		g, fault := expectations(t), quick[n%len(quick)]
		switch n % 100 {
		case 0:
			fault = chaos.Kill(chaos.LeaderOf(topic, 0))
		case 50:
			fault = chaos.Pause(chaos.FollowerOf(topic, 0))
		}
		active, err := chaos.Inject(t.Context(), cluster, fault)
		g.Expect(err).NotTo(HaveOccurred())
		// The client leaves with its request unanswered, as one that has given up does.
		client := fixtures.Client(t, cluster, kgo.DisableClientMetrics())
		go func() { _ = client.Ping(t.Context()) }()
		g.Eventually(active.CheckTraffic).WithPolling(5 * time.Millisecond).Should(Succeed())
		client.Close()
		g.Expect(active.Heal(t.Context())).To(Succeed())
		g.Expect(cluster.AwaitHealthy(t.Context())).To(Succeed())
	})
}
