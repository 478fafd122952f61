package check_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
)

func TestAGapIsNamedAfterTheFaultAtItsBeginning(t *testing.T) {
	h := sample(1)
	h.Topics = h.Topics[:1]
	slow := &h.Topics[0].Sends[5]
	slow.End = slow.Begin + 51*step
	h.Faults = []history.Fault{
		{Spelling: "elect", Begin: h.Start, End: h.Start + 1},
		{Spelling: "kill node:1", Nodes: []int{1}, Begin: slow.Begin - 2, End: slow.Begin - 1},
		{Spelling: "kill node:2", Nodes: []int{2}, Begin: slow.End - step},
	}
	expect(t, h, check.RecoversWithin(50*step), check.Broken, `no progress for 51ms around "kill node:1"`)
}

func TestNothingHidesTheStallOfAGroup(t *testing.T) {
	const (
		resumes = faultAt + 5*time.Second
		next    = int(faultAt / tick) // The id of the first record that is due after the fault.
	)
	for name, change := range map[string]func(*history.Topic){
		"it just resumes": func(*history.Topic) {},
		"it first reads old records again": func(in *history.Topic) {
			for _, again := range in.Deliveries[:partitions] {
				again.At = resumes - step
				in.Deliveries = append(in.Deliveries, again)
			}
		},
		"it reads old records all the time": func(in *history.Topic) {
			for i, again := range in.Deliveries[:next-1] {
				again.At = faultAt + (resumes-faultAt)*time.Duration(i+1)/time.Duration(next)
				in.Deliveries = append(in.Deliveries, again)
			}
		},
		"its next records were never acknowledged": func(in *history.Topic) {
			for i := range partitions {
				in.Sends[next-1+i].Outcome = history.Unknown
			}
		},
		"its next records were acknowledged late": func(in *history.Topic) {
			for i := range partitions {
				in.Sends[next-1+i].End += 3 * time.Second
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			changed := func(stalls bool) history.History {
				h := addGroup(steady([]history.Producer{builtIn}, nil), history.Consumer{Group: "billing"}, nil)
				in := &h.Topics[0]
				change(in)
				for i := range in.Deliveries {
					if d := &in.Deliveries[i]; stalls && d.ID >= next {
						d.At = max(d.At, resumes)
					}
				}
				slices.SortStableFunc(in.Deliveries, func(a, b history.Delivery) int { return cmp.Compare(a.At, b.At) })
				return h
			}
			expect(t, changed(true), check.RecoversWithin(4*time.Second), check.Broken, `^group billing on in made no progress for 4\.9\d+s`)
			expect(t, changed(false), check.RecoversWithin(4*time.Second), check.Held, "")
		})
	}
}
