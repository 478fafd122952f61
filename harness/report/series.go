package report

import (
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

// series holds sums over equal buckets of time, the first of which begins with the axis. The script merges them to suit the zoom.
type series struct {
	Step float64 `json:"step"`
	// FromWire marks counts that were taken from Produce and Fetch, as no load ran.
	FromWire  bool    `json:"fromWire"`
	Acked     []int64 `json:"acked"`
	Processed []int64 `json:"processed"`
	// Missing counts the acknowledged records that no-loss did not find.
	Missing []int64 `json:"missing"`
	// Waited is the sum of the acknowledged records' latencies, and Slowest the highest, in microseconds.
	Waited  []int64 `json:"waited"`
	Slowest []int64 `json:"slowest"`
}

// bucketWidth returns the smallest round width that covers a duration in fewer than maxBuckets.
func bucketWidth(length time.Duration) time.Duration {
	for decade := 10 * time.Millisecond; ; decade *= 10 {
		for _, width := range []time.Duration{decade, 2 * decade, 5 * decade} {
			if length/width < maxBuckets {
				return width
			}
		}
	}
}

func (d *chartBuilder) series() series {
	h, width := d.History, bucketWidth(d.end-d.begin)
	column := func() []int64 { return make([]int64, (d.end-d.begin)/width+1) }
	s := series{width.Seconds(), len(h.Topics) == 0, column(), column(), column(), column(), column()}
	bucket := func(at time.Duration) int { return int((min(max(at, d.begin), d.end) - d.begin) / width) }
	acknowledge := func(begin, end time.Duration, records int64) {
		i, waited := bucket(end), max(end-begin, 0).Microseconds()
		s.Acked[i], s.Waited[i], s.Slowest[i] = s.Acked[i]+records, s.Waited[i]+records*waited, max(s.Slowest[i], waited)
	}
	for _, topic := range h.Topics {
		missing := d.missingFrom(topic)
		for i := range topic.Sends {
			if send := &topic.Sends[i]; send.Outcome == history.Acknowledged {
				if acknowledge(send.Begin, send.End, 1); missing(i) {
					s.Missing[bucket(send.End)]++
				}
			}
		}
		for i := range topic.Deliveries {
			s.Processed[bucket(topic.Deliveries[i].At)]++
		}
	}
	for i := 0; s.FromWire && i < len(h.Wire.Exchanges); i++ {
		e := &h.Wire.Exchanges[i]
		for _, p := range e.Partitions {
			switch {
			case p.Error != 0 || e.Fate != wire.Answered && e.Fate != wire.OneWay:
			case e.API == wire.Produce:
				acknowledge(e.Sent, exchangeTime(e), int64(p.Records))
			default:
				s.Processed[bucket(exchangeTime(e))] += int64(p.Records)
			}
		}
	}
	return s
}

// missingFrom returns a test for whether the send at an index is missing from the log. It is always false unless
// no-loss was broken, because only that check knows when a missing record counts as lost.
func (d *chartBuilder) missingFrom(topic history.Topic) func(int) bool {
	lossy := slices.ContainsFunc(d.Verdicts, func(v check.Verdict) bool { return v.Name == check.NoLoss.Name && v.Status == check.Broken })
	if !lossy || !topic.Log.Complete {
		return func(int) bool { return false }
	}
	found := make([]bool, len(topic.Sends))
	for i := range topic.Log.Entries {
		if id := topic.Log.Entries[i].ID; id >= 1 && id <= len(found) {
			found[id-1] = true
		}
	}
	return func(i int) bool { return !found[i] && topic.Sends[i].Begin >= topic.Log.Recreated }
}
