package check_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
)

// BenchmarkCheck judges a million records and then ten million, each produced, consumed and read back, by every
// check of records that applies. Memory is the history itself plus all that the checks allocate.
func BenchmarkCheck(b *testing.B) {
	checks := slices.DeleteFunc(slices.Clone(recordChecks), func(c check.Check) bool {
		return c.Name == check.AtomicTransactions.Name || c.Name == check.ExactlyOnce.Name
	})
	measure := func(sends int) (seconds, megabytes float64) {
		random := rand.New(rand.NewPCG(1, 0))
		in := produce(random, sends)
		consume(random, &in, "billing")
		h := history.History{End: time.Duration(2*sends) * step, Topics: []history.Topic{in}}
		for i := range 10 {
			at := time.Duration(i*sends/10) * step
			h.Faults = append(h.Faults, history.Fault{Spelling: "kill node:1", Begin: at + step, End: at + time.Second})
		}
		var before, after runtime.MemStats
		var times []float64
		for range 3 {
			runtime.GC()
			runtime.ReadMemStats(&before)
			began := time.Now()
			if verdicts := check.Run(h, checks...); check.Worst(verdicts) != check.Held {
				b.Fatal(verdicts)
			}
			times = append(times, time.Since(began).Seconds())
			runtime.ReadMemStats(&after)
		}
		slices.Sort(times)
		return times[1], float64(before.HeapAlloc+after.TotalAlloc-before.TotalAlloc) / 1e6
	}
	for b.Loop() {
		seconds, megabytes := measure(1e6)
		tenfoldSeconds, tenfoldMegabytes := measure(1e7)
		b.ReportMetric(seconds, "s/million")
		b.ReportMetric(megabytes, "MB/million")
		b.ReportMetric(tenfoldSeconds/seconds, "times-the-time-for-ten")
		b.ReportMetric(tenfoldMegabytes/megabytes, "times-the-memory-for-ten")
	}
	b.ReportMetric(0, "ns/op")
}
