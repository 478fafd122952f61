package load

import (
	"cmp"
	"slices"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

// ReportSend records what a program says of one of its sends, beside what the wire showed.
// It does nothing unless the load takes its sends from the wire. at may be nil.
func (l *Load) ReportSend(record workload.Record, at *history.Position, err error) {
	if l.fromWire != nil {
		l.fromWire.report(record, at, err)
	}
}

// report may come before the record is on the wire, or after its reply.
func (w *wireSends) report(record workload.Record, at *history.Position, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	of := payloadOf(record)
	name, named := w.nameOf(record)
	id := w.byName[name]
	if !named || id == 0 {
		id = w.takeUnreported(of, at, err == nil)
	}
	if id == 0 {
		if w.lastLane == 0 {
			w.lastLane, w.unnamed = w.recorder.addProducer(history.Producer{Name: "the program"}), true
		}
		if id = w.begin(history.Send{Producer: w.lastLane}, of, named); id == 0 {
			return
		}
		if named {
			w.byName[name] = id
		} else if err == nil {
			w.unsent[of.value] = append(w.unsent[of.value], id)
		}
	}
	send := &w.sends[id-1]
	if send.promised {
		return
	}
	send.reported, send.promised = true, err == nil
	w.recorder.editSend(id, func(s *history.Send) {
		// The time stays the broker's, since a program may print its reports long after.
		s.Reported, s.End = true, cmp.Or(s.End, w.recorder.now())
		switch {
		case err == nil:
			if s.Outcome, s.Error = history.Acknowledged, ""; at != nil && !s.Placed {
				s.Position, s.Placed = *at, true
			}
		case s.Outcome != history.Rejected: // Otherwise the wire showed each attempt rejected, which says more.
			s.Outcome, s.Error, s.Placed, s.Position.Offset = history.Unknown, err.Error(), false, 0
		}
	})
}

// noKey is the hash of a missing key. A report with none matches a record with any.
var noKey = payloadOf(workload.Record{}).key

// searchDepth bounds the look among equal values, of which the oldest are nearly always the right ones.
const searchDepth = 1000

// takeUnreported returns the send on the wire that a report is about, or 0: by its offset, or else the oldest with its payload and outcome.
func (w *wireSends) takeUnreported(of payload, at *history.Position, succeeded bool) int {
	placed := 0
	if at != nil {
		placed = w.byPosition[*at]
	}
	if placed != 0 && w.sends[placed-1].promised {
		placed = 0
	}
	queue := w.unreported[of.value]
	for len(queue) > 0 && w.sends[queue[0]-1].reported {
		queue = queue[1:]
	}
	if w.unreported[of.value] = queue; len(queue) == 0 {
		delete(w.unreported, of.value)
	}
	if placed != 0 && w.sends[placed-1].payload.value == of.value {
		return placed
	}
	other := 0
	for _, id := range queue[:min(len(queue), searchDepth)] {
		switch send := w.sends[id-1]; {
		case send.reported || of.key != noKey && of.key != send.payload.key:
		case send.failing != succeeded:
			return id
		default:
			other = cmp.Or(other, id)
		}
	}
	return cmp.Or(other, placed) // A binary payload is not reported exactly.
}

// takeUnsent returns the oldest send that the program reported before it reached the wire, or 0.
func (w *wireSends) takeUnsent(of payload) int {
	queue := w.unsent[of.value]
	i := slices.IndexFunc(queue[:min(len(queue), searchDepth)], func(id int) bool {
		key := w.sends[id-1].payload.key
		return key == noKey || key == of.key
	})
	if i < 0 {
		return 0
	}
	id := queue[i]
	if w.unsent[of.value] = slices.Delete(queue, i, i+1); len(queue) == 1 {
		delete(w.unsent, of.value)
	}
	return id
}

// separateReported notes that equal records are separate ones if the program has reported each as a success.
func (w *wireSends) separateReported() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, equal := range w.byPayload {
		if len(equal) > 1 && !slices.ContainsFunc(equal, func(id int) bool { return !w.sends[id-1].promised }) {
			for _, id := range equal {
				w.recorder.editSend(id, func(s *history.Send) { s.Equals = 0 })
			}
		}
	}
}
