package tap

import (
	"slices"
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/wire"
)

func TestALongRunKeepsWhatAFaultCausedInBoundedMemory(t *testing.T) {
	tap := New(Options{})
	settle := func(n, broker int, code wire.Code) {
		at := time.Duration(n)
		tap.recorder.settled(wire.Exchange{
			ID: n, API: wire.Produce, Broker: broker, Sent: at, Ended: at, Fate: wire.Answered, Partitions: []wire.Partition{{Topic: "orders", Error: code}},
		})
	}
	settle(1, 1, 0)
	settle(2, 1, 0)
	settle(3, 1, wire.NotLeaderOrFollower)
	for n := 4; n < bufferCapacity; n++ {
		settle(n, 2, 0)
	}
	trace := tap.Trace(0)
	kept := []int{trace.Exchanges[0].ID, trace.Exchanges[1].ID, trace.Exchanges[2].ID}
	if !slices.Equal(kept, []int{1, 3, 4}) || len(trace.Exchanges) > bufferCapacity/2 || trace.Thinned == 0 || trace.Forgotten != 0 {
		t.Errorf("kept %v and %d in all; thinned %d, forgotten %d", kept, len(trace.Exchanges), trace.Thinned, trace.Forgotten)
	}

	for n := range bufferCapacity {
		settle(bufferCapacity+n, 2, wire.RequestTimedOut)
	}
	if trace = tap.Trace(0); len(trace.Exchanges) > bufferCapacity || trace.Forgotten == 0 {
		t.Errorf("kept %d errors; forgotten %d", len(trace.Exchanges), trace.Forgotten)
	}
	if recent := tap.Trace(2*bufferCapacity - 10); len(recent.Exchanges) != 10 || recent.Forgotten+recent.Thinned != 0 {
		t.Errorf("the latest ten are not whole: %+v", recent)
	}
}

func TestTheSameSeedHitsTheSameFrames(t *testing.T) {
	hits := func(seed uint64) (pattern []bool) {
		active := New(Options{Seed: seed}).Apply(Rule{Action: Drop, Stage: Request, Chance: 0.5})
		for range 64 {
			pattern = append(pattern, active.hit(Request, wire.Exchange{}, nil))
		}
		return pattern
	}
	if first := hits(1); !slices.Equal(first, hits(1)) || slices.Equal(first, hits(2)) {
		t.Error("the hits do not follow from the seed")
	}
}
