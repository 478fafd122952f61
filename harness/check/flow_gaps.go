package check

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/checks"
)

// flowGaps visits the times in which a flow took no input, and the wait for each arrival, from when the
// input was accepted and the one before it in its partition had arrived.
func flowGaps(h history.History, s *service, visit func(gap)) {
	f := s.flow
	halted := allHalted(h, slices.DeleteFunc(slices.Clone(h.Instances), func(i history.Instance) bool { return !s.has(i.App) }))
	emit := func(begin, end time.Duration, partition int, open bool) {
		visit(gap{begin: begin, end: end, partition: partition, service: s, halted: halted, open: open})
	}
	arrived := make([]bool, len(f.Inputs)+1)
	for _, arrival := range f.Stored.Arrivals {
		arrived[min(max(arrival.Input, 0), len(f.Inputs))] = true
	}
	var refusing, lastRefusal time.Duration
	// previous is a partition's latest arrival, and silentSince the one before that.
	previous, silentSince, waiting := map[int]time.Duration{}, map[int]time.Duration{}, map[int]time.Duration{}
	for i := range f.Inputs {
		input, partition := &f.Inputs[i], checks.AnyPartition
		if input.Placed {
			partition = input.Position.Partition
		}
		switch {
		case f.Topic != "": // Its producer is judged as one.
		case input.Outcome != history.Acknowledged && !input.InFlight:
			refusing, lastRefusal = cmp.Or(refusing, input.Begin), max(lastRefusal, input.Begin, input.End)
		case input.Begin > 0 && input.End > 0 && input.Begin >= refusing:
			emit(cmp.Or(refusing, input.Begin), input.End, checks.AnyPartition, false)
			refusing = 0
		}
		if input.Outcome != history.Acknowledged || input.Outputs == 0 || input.End == 0 || f.To == "" {
			continue
		}
		begin := max(input.End, previous[partition])
		switch {
		case arrived[i+1] || input.Seen > 0:
			// It may have been accepted long before the input that ended the last wait.
			if input.End < previous[partition] && previous[partition] <= input.Seen {
				emit(max(input.End, silentSince[partition]), previous[partition], partition, false)
			}
			if delete(waiting, partition); input.Seen > begin {
				emit(begin, input.Seen, partition, false)
				silentSince[partition], previous[partition] = previous[partition], input.Seen
			}
		case !input.InFlight && f.Stored.Complete:
			waiting[partition] = cmp.Or(waiting[partition], begin)
		}
	}
	if refusing > 0 {
		emit(refusing, lastRefusal, checks.AnyPartition, true)
	}
	for _, partition := range slices.Sorted(maps.Keys(waiting)) {
		emit(waiting[partition], max(h.End, waiting[partition]), partition, true)
	}
}

// ifTimed turns held into inconclusive if a flow does not show when its inputs arrived.
func ifTimed(f *history.Flow, finding Finding) Finding {
	if finding.Status == Held && !slices.ContainsFunc(f.Inputs, func(input history.Input) bool { return input.End > 0 && input.Seen > 0 }) {
		return inconclusive(flowName(f) + " does not show when its inputs were accepted and arrived, so its recovery cannot be timed")
	}
	return finding
}
