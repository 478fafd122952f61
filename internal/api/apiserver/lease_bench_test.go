package apiserver_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
)

// BenchmarkLease compares a lease with a start. Each test creates a topic, which the cluster deletes after it.
// A lease that follows at once waits for that, but not one that follows a pause.
func BenchmarkLease(b *testing.B) {
	began := time.Now()
	own := must(harness.Start(b.Context(), harness.Config{}))(b)
	start := time.Since(began)
	if err := own.Stop(); err != nil {
		b.Fatal(err)
	}
	use := func(b *testing.B) (waited time.Duration) {
		began := time.Now()
		cluster := must(harness.Attach(b.Context(), harness.Lease{Name: name}))(b)
		waited = time.Since(began)
		must(cluster.CreateTopic(b.Context(), harness.Topic{}))(b)
		_ = cluster.Stop()
		return waited
	}
	use(b)
	for _, pause := range []time.Duration{0, 300 * time.Millisecond} {
		b.Run(fmt.Sprint("after ", pause), func(b *testing.B) {
			var waits []time.Duration
			for b.Loop() {
				for range 30 { // go test would stop after three.
					time.Sleep(pause)
					waits = append(waits, use(b))
				}
			}
			slices.Sort(waits)
			median := waits[len(waits)/2]
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median.Seconds()*1000, "median-ms")
			b.ReportMetric(waits[len(waits)-1].Seconds()*1000, "worst-ms")
			b.ReportMetric(start.Seconds()/median.Seconds(), "start/lease")
		})
	}
}
