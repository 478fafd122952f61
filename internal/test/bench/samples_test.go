package bench

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/kraftchaos/kraftchaos/harness"
)

// rounds is how many samples one iteration takes. A sample takes so long that go test would stop after one.
const rounds = 3

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// samples holds the measurements of each figure, by its unit in the benchmark's output.
type samples map[string][]float64

func (s samples) add(unit string, value float64) { s[unit] = append(s[unit], value) }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// sample calls round several times, and reports the medians. Each round measures every setup once.
func sample(b *testing.B, round func(samples)) samples {
	results := samples{}
	for b.Loop() {
		for range rounds {
			round(results)
		}
	}
	for unit := range results {
		b.ReportMetric(median(results[unit]), unit)
	}
	b.ReportMetric(0, "ns/op")
	return results
}

func (s samples) reportRatio(b *testing.B, numerator, denominator string) {
	b.ReportMetric(median(s[numerator])/median(s[denominator]), numerator+"/"+denominator)
}

// onEachRuntime measures with warm caches, on the runtime that KRAFTCHAOS_RUNTIME names or else on both.
func onEachRuntime(b *testing.B, measure func(*testing.B, harness.Runtime)) {
	for _, runtime := range []harness.Runtime{harness.Local, harness.Docker} {
		if chosen := os.Getenv("KRAFTCHAOS_RUNTIME"); chosen != "" && chosen != string(runtime) {
			continue
		}
		b.Run(string(runtime), func(b *testing.B) {
			cluster, err := harness.Start(b.Context(), harness.Config{Brokers: 1, Runtime: runtime})
			if errors.Is(err, harness.ErrNoRuntime) {
				b.Skip(err)
			}
			must(b, err)
			must(b, cluster.Stop())
			measure(b, runtime)
		})
	}
}
