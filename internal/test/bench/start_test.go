package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

func startOurs(b *testing.B, config harness.Config, withSpare bool, results samples) {
	began := time.Now()
	cluster, err := harness.Start(b.Context(), config)
	must(b, err)
	defer func() { must(b, cluster.Stop()) }()
	results.add("ours-s", time.Since(began).Seconds())
	results.add("ours-MB", megabytesOf(b, cluster))
	if withSpare {
		_, err := chaos.Inject(b.Context(), cluster, chaos.Restart(chaos.Node(1)))
		must(b, err)
		must(b, await.For(b.Context(), "a warm spare", func(context.Context) error {
			if spares, err := control.Of(cluster).InspectSpares(); len(spares) > 0 {
				return err
			}
			return errors.New("there is none")
		}))
		results.add("with-spare-MB", megabytesOf(b, cluster))
	}
}

func megabytesOf(b *testing.B, cluster *harness.Cluster) float64 {
	var memory int64
	for node := 1; node <= cluster.Config().Brokers; node++ {
		usage, err := cluster.Usage(node)
		must(b, err)
		memory += usage.Memory
	}
	spares, err := control.Of(cluster).InspectSpares()
	must(b, err)
	for _, spare := range spares {
		memory += spare.Memory
	}
	return float64(memory) / 1e6
}

// BenchmarkStart starts three combined nodes. Ready means the same for all:
// the internal topics are loaded and producer ids are available.
func BenchmarkStart(b *testing.B) {
	b.Setenv(socket.DirVariable, filepath.Join(b.TempDir(), "sockets")) // The user's own background clusters must stay.
	onEachRuntime(b, func(b *testing.B, runtime harness.Runtime) {
		baselines := baselinesOn(b, runtime)
		results := sample(b, func(results samples) {
			startOurs(b, harness.Config{Brokers: 3, Runtime: runtime}, true, results)
			reuseOurs(b, runtime, results)
			for _, baseline := range baselines {
				baseline.run(b, func(c *stockCluster) {
					results.add(baseline.name+"-brokers-up-s", time.Since(c.began).Seconds())
					must(b, c.prober.AwaitWarm(c.ctx, c.topology.Brokers()))
					results.add(baseline.name+"-s", time.Since(c.began).Seconds())
					results.add(baseline.name+"-MB", float64(c.memory())/1e6)
				})
			}
		})
		for _, baseline := range baselines {
			results.reportRatio(b, baseline.name+"-s", "ours-s")
			results.reportRatio(b, baseline.name+"-s", "reused-s")
			results.reportRatio(b, "ours-MB", baseline.name+"-MB")
			results.reportRatio(b, "with-spare-MB", baseline.name+"-MB")
		}
	})
}

// BenchmarkSize shows how the start grows with the number of nodes.
func BenchmarkSize(b *testing.B) {
	onEachRuntime(b, func(b *testing.B, runtime harness.Runtime) {
		for nodes := 1; nodes <= 9; nodes += 2 {
			b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
				sample(b, func(results samples) { startOurs(b, harness.Config{Brokers: nodes, Runtime: runtime}, false, results) })
			})
		}
	})
}
