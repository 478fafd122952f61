package bench

import (
	"slices"
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
)

// rounds is how many samples one iteration takes. go test would stop after one, as each is so long.
const rounds = 3

// start is what it took to get three combined nodes ready.
type start struct {
	ready  time.Duration
	memory int64
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func startOurs(b *testing.B) (start, harness.Runtime) {
	began := time.Now()
	cluster, err := harness.Start(b.Context(), harness.Config{Brokers: 3})
	must(b, err)
	defer func() { must(b, cluster.Stop()) }()
	measured := start{ready: time.Since(began)}
	for node := 1; node <= 3; node++ {
		usage, err := cluster.Usage(node)
		must(b, err)
		measured.memory += usage.Memory
	}
	return measured, cluster.Config().Runtime
}

// BenchmarkStart takes turns between the harness and the stock start, and reports medians.
// Ready means the same for both: the internal topics are loaded and producer ids are at hand.
func BenchmarkStart(b *testing.B) {
	_, chosen := startOurs(b) // warms the caches
	on := openRuntime(b, string(chosen))
	samples := map[string][]float64{}
	for b.Loop() {
		for range rounds {
			ours, _ := startOurs(b)
			stock, brokersUp := startStock(b, on)
			for name, value := range map[string]float64{
				"ours-s": ours.ready.Seconds(), "stock-s": stock.ready.Seconds(), "stock-brokers-up-s": brokersUp.Seconds(),
				"ours-MB": float64(ours.memory) / 1e6, "stock-MB": float64(stock.memory) / 1e6,
			} {
				samples[name] = append(samples[name], value)
			}
		}
	}
	medians := map[string]float64{}
	for name, values := range samples {
		slices.Sort(values)
		medians[name] = values[len(values)/2]
		b.ReportMetric(medians[name], name)
	}
	b.ReportMetric(medians["stock-s"]/medians["ours-s"], "times-as-fast")
	b.ReportMetric(medians["ours-MB"]/medians["stock-MB"], "of-the-memory")
	b.ReportMetric(0, "ns/op")
	b.Logf("on the %s runtime", chosen)
}
