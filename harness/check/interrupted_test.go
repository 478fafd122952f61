package check_test

import (
	"slices"
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

// killed makes a history of an instance that is dead from 10s to 40s, and the same traffic with no such excuse.
func killed(trace wire.Trace) (excused, unexcused history.History) {
	for i := range trace.Exchanges {
		x := &trace.Exchanges[i]
		if x.Client, x.Ended = "ledger", x.Sent; x.App == "" {
			x.App = "ledger/1"
		}
		if x.Fate == "" {
			x.Fate = wire.Answered
		}
	}
	for i := range trace.Connections {
		trace.Connections[i].Client, trace.Connections[i].App, trace.Connections[i].Answered = "ledger", "ledger/1", 1
	}
	running := []history.InstanceChange{{Status: history.Started}, {At: 1, Status: history.Running}}
	unexcused = history.History{End: 90 * second, Wire: trace, Instances: []history.Instance{{App: "ledger", Number: 1, Changes: running}}}
	excused = unexcused
	excused.Faults = []history.Fault{{Spelling: "kill app:ledger", Begin: 10 * second, End: 40 * second, Scope: history.Scope{App: "ledger", Instances: []int{1}}}}
	excused.Instances = []history.Instance{{App: "ledger", Number: 1, Changes: slices.Concat(running, []history.InstanceChange{
		{At: 10 * second, Status: history.Killed}, {At: 40 * second, Status: history.Started}, {At: 41 * second, Status: history.Running},
	})}}
	return excused, unexcused
}

func TestAKillOfAnInstanceIsNeitherABreachNorAProofOnTheWire(t *testing.T) {
	orders := func(leader int) []wire.Partition { return []wire.Partition{{Topic: "orders", Leader: leader}} }
	trace := wire.Trace{
		Exchanges: []wire.Exchange{
			{API: wire.Metadata, Sent: 9 * second, Broker: 1, Connection: 1, Partitions: orders(1)},
			{API: wire.Fetch, Sent: 9 * second, Broker: 1, Connection: 1, Partitions: orders(0)},
			{API: wire.Fetch, Sent: 10 * second, Broker: 1, Connection: 1, Partitions: orders(0), Fate: wire.Lost},
			{API: wire.Metadata, Sent: 41 * second, Broker: 1, Connection: 2, Partitions: orders(2)},
			{API: wire.Fetch, Sent: 42 * second, Broker: 2, Connection: 4, Partitions: orders(0)},
			{API: wire.Metadata, Sent: 50 * second, Broker: 1, Connection: 3}, {API: wire.Metadata, Sent: 59 * second, Broker: 1, Connection: 3},
		},
		Connections: []wire.Connection{
			{ID: 1, Broker: 1, Opened: second, Closed: 10 * second, Ending: wire.Reset, Lost: 1},
			{ID: 2, Broker: 1, Opened: 41 * second, Bootstrap: true}, {ID: 3, Broker: 1, Opened: 42 * second},
		},
	}
	excused, unexcused := killed(trace)
	for _, c := range []struct {
		check              check.Check
		excused, unexcused check.Status
	}{
		{check.RefreshAndRetry(check.Refresh{Within: 5 * second}), check.Inconclusive, check.Broken},
		{check.RefreshAndRetry(check.Refresh{Within: time.Minute}), check.Inconclusive, check.Held},
		{check.Rebootstraps("", time.Minute), check.Inconclusive, check.Held},
		{check.RefreshesWithin("", 10*second), check.Held, check.Broken},
		{check.Reconnects("", 0), check.Held, check.Broken},
	} {
		expect(t, excused, c.check, c.excused, "")
		expect(t, unexcused, c.check, c.unexcused, "")
	}
}

func TestInstancesThatShareAClientIDHaveARateEach(t *testing.T) {
	_, h := killed(wire.Trace{Exchanges: []wire.Exchange{{API: wire.Metadata, Sent: second}, {API: wire.Metadata, Sent: second, App: "ledger/2"}}})
	expect(t, h, check.MetadataRate("", 1), check.Held, "")
	h.Wire.Exchanges[1].App = "ledger/1"
	expect(t, h, check.MetadataRate("", 1), check.Broken, "")
}

func TestASendThatDiesWithItsInstanceWasNotGivenUp(t *testing.T) {
	excused, unexcused := killed(wire.Trace{Exchanges: []wire.Exchange{{API: wire.Produce, Sent: 9 * second, Partitions: []wire.Partition{{Topic: "orders", Records: 1}}}}})
	excused.Topics = []history.Topic{{
		Name: "orders", FromWire: true, Producers: []history.Producer{{Name: "client ledger", Client: "ledger"}},
		Sends: []history.Send{
			{ID: 1, Producer: 1, Begin: 9 * second, End: 9 * second, Outcome: history.Acknowledged},
			{ID: 2, Producer: 1, Begin: 10*second - step, End: 10*second + step},
			{ID: 3, Producer: 1, Begin: 41 * second, End: 42 * second, Outcome: history.Acknowledged},
		},
	}}
	unexcused.Topics, unexcused.Faults = excused.Topics, []history.Fault{{Spelling: "kill node:1", Begin: 10 * second, End: 11 * second}}
	expect(t, excused, check.NoFailedSends, check.Held, "")
	expect(t, unexcused, check.NoFailedSends, check.Broken, "#2")
	expect(t, excused, check.RecoversWithin(5*second), check.Inconclusive, "a fault held the app.*ledger/1 was killed")
	expect(t, unexcused, check.RecoversWithin(5*second), check.Broken, "")
}

func TestRecoversWithinTimesAFlow(t *testing.T) {
	h, _ := killed(wire.Trace{Exchanges: []wire.Exchange{{API: wire.Fetch, Sent: second, Partitions: []wire.Partition{{Topic: "orders", Records: 1}}}}})
	h.Flows = []history.Flow{{Name: "booked", Topic: "orders", To: "the ledger", Stored: history.Stored{Complete: true}}}
	f := &h.Flows[0]
	for _, times := range [][2]time.Duration{{second, 2 * second}, {11 * second, 48 * second}, {12 * second, 49 * second}} {
		f.Inputs = append(f.Inputs, history.Input{Outcome: history.Acknowledged, Outputs: 1, Placed: true, Begin: times[0], End: times[0], Seen: times[1]})
	}
	expect(t, h, check.RecoversWithin(40*second), check.Held, "the longest gap was 37s")
	expect(t, h, check.RecoversWithin(10*second), check.Inconclusive, "for 29s of that a fault held the app")
	expect(t, h, check.RecoversWithin(7*second), check.Inconclusive, "up to a second late")
	expect(t, h, check.RecoversWithin(5*second), check.Broken, `flow booked made no progress for 37s around "kill app:ledger", on partition 0`)

	// The second input waited for 36s, however late the first was acknowledged.
	f.Inputs[1].End = 47 * second
	expect(t, h, check.RecoversWithin(40*second), check.Held, "the longest gap was 36s")
	f.Inputs[1].End = 11 * second

	// A second instance that runs must take over.
	h.Instances = append(h.Instances, history.Instance{App: "ledger", Number: 2, Changes: h.Instances[0].Changes[:2]})
	expect(t, h, check.RecoversWithin(10*second), check.Broken, "for 37s")

	eachInput(f, func(i *history.Input) { i.Seen = 0 })
	store(f, 1)
	expect(t, h, check.RecoversWithin(40*second), check.Broken, "for 1m19s")
	store(f, 3)
	expect(t, h, check.RecoversWithin(40*second), check.Inconclusive, "cannot be timed")

	// A service that refuses its input makes no progress either.
	f.Topic, f.Inputs[0].Seen, f.Inputs[1].Outcome, f.Inputs[2].Begin, f.Inputs[2].End = "", 2*second, history.Rejected, 60*second, 60*second
	expect(t, h, check.RecoversWithin(40*second), check.Broken, "for 49s")
}

func TestALaggingReaderIsUndecidedAtACheckpoint(t *testing.T) {
	h := sample(0)
	in, out := &h.Topics[0], &h.Topics[1]
	last := in.Log.Entries[len(in.Log.Entries)-1].ID
	in.Deliveries, in.Commits = slices.DeleteFunc(in.Deliveries, func(d history.Delivery) bool { return d.ID == last }), nil
	remove(out, last)
	expect(t, h, check.AllConsumed, check.Broken, "never processed")
	expect(t, h, check.ExactlyOnce, check.Broken, "never reached")
	in.Log.Cut, out.Log.Cut = h.End, h.End
	expect(t, h, check.AllConsumed, check.Inconclusive, "had not reached 1 of")
	expect(t, h, check.ExactlyOnce, check.Inconclusive, "still running")
}

// A checkpoint reads one log after another while the clients run on, and leaves out the transactions that are still open.
func TestARetryThatACheckpointDidNotReadIsNoBreach(t *testing.T) {
	const cut = 10 * second
	aborted := history.Log{Complete: true, Entries: []history.Entry{{ID: 1, Transaction: 1, Transactional: true, Aborted: true}}}
	committed := history.Log{Complete: true, Entries: []history.Entry{{ID: 1}}}
	abort := history.Transaction{Records: []int{1}, Begin: second, Asked: 2 * second, End: 2 * second, Outcome: history.Rejected}
	acknowledged := []history.Send{{ID: 1, Begin: second, End: second, Outcome: history.Acknowledged}}
	for name, c := range map[string]struct {
		in, out history.Topic
		breach  string
		// prove makes the breach certain in spite of the cut.
		prove func(in, out *history.Topic)
	}{
		"processed": {
			in: history.Topic{Sends: acknowledged, Log: committed},
			out: history.Topic{
				Log: aborted, Transactions: []history.Transaction{abort}, Consumers: []history.Consumer{{Group: "billing"}},
				Deliveries: []history.Delivery{{ID: 1, Consumer: 1, At: cut + second, Placed: true, Position: history.Position{Offset: 2}}},
			},
			breach: "aborted records of out reached a consumer", prove: func(_, out *history.Topic) { out.Deliveries[0].Position.Offset = 0 },
		},
		"copied": {
			in:     history.Topic{Sends: []history.Send{{ID: 1, Begin: second}}, Log: aborted, Transactions: []history.Transaction{abort}},
			out:    history.Topic{Log: committed},
			breach: "not committed in in", prove: func(in, _ *history.Topic) { in.Sends[0].End, in.Sends[0].Outcome = 2*second, history.Rejected },
		},
		"committed, and its markers are not written yet": {
			in: history.Topic{Sends: acknowledged, Log: committed},
			out: history.Topic{
				Log: aborted, InputCommits: []history.Commit{{At: 4 * second, Position: history.Position{Offset: 1}}},
				Transactions: []history.Transaction{abort, {Begin: 3 * second, End: 4 * second, Commit: true, Outcome: history.Acknowledged}},
			},
			breach: "committed as read", prove: func(_, out *history.Topic) { out.Transactions = out.Transactions[:1] },
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := history.History{End: 2 * cut, Topics: []history.Topic{c.in, c.out}}
			in, out := &h.Topics[0], &h.Topics[1]
			in.Name, out.Name, out.From = "in", "out", "in"
			expect(t, h, check.AtomicTransactions, check.Broken, c.breach)
			in.Log.Cut, out.Log.Cut = cut, cut
			expect(t, h, check.AtomicTransactions, check.Inconclusive, "in flight")
			c.prove(in, out)
			expect(t, h, check.AtomicTransactions, check.Broken, c.breach)
		})
	}
}
