package check

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/checks"
)

// acksPerPartition is how many acknowledgements for each partition it takes to expect one on every partition.
const acksPerPartition = 10

// streak is a run of failed sends that no acknowledgement has ended yet.
type streak struct {
	begin, lastFailure time.Duration
	// resumed is the producer's first acknowledgement, on any partition, after the last failure. It is 0 until then.
	resumed time.Duration
	// acks counts the producer's acknowledgements since the streak began, and quiet those since the last failure.
	acks, quiet int
}

// streakKey says whose failures a streak has. Each kind finds what the others can hide.
type streakKey struct {
	// lane is a Send.Producer, or -1 for all of the producer's. Two clients that share an id differ only in their lanes.
	lane      int
	partition int
	// guessed is for failures whose partition is unknown, while this partition gets no acknowledgement.
	guessed bool
}

// producerState follows one producer through a topic's sends.
type producerState struct {
	gap
	streaks map[streakKey]*streak
	// used are the partitions on which it has had an acknowledgement.
	used []int
	// lastAck is the end of the latest one.
	lastAck time.Duration
	visit   func(gap)
}

// producerGaps visits each send's own wait, and each run of failures up to the acknowledgement that follows it.
func producerGaps(h history.History, t *history.Topic, visit func(gap)) {
	producers, partitionOf := producersOf(t), recordsOf(h, t).partitions(t)
	states := make([]producerState, len(producers.all))
	for i := range states {
		states[i] = producerState{gap: gap{topic: t, producer: &producers.all[i]}, streaks: map[streakKey]*streak{}, visit: visit}
	}
	for i := range t.Sends {
		send := &t.Sends[i]
		s, partition := &states[producers.of(send)], partitionOf(i+1)
		if send.Outcome == history.Acknowledged {
			s.acknowledge(send, partition)
			continue
		}
		s.fail(send, partition, cmp.Or(send.End, h.End))
		if send.Hung {
			s.emit(streakKey{partition: partition}, send.Begin, h.End, true)
		}
	}
	for i := range states {
		states[i].finish(producers)
	}
}

func (s *producerState) emit(key streakKey, begin, end time.Duration, open bool) {
	g := s.gap
	g.begin, g.end, g.partition, g.guessed, g.open = begin, end, key.partition, key.guessed, open
	s.visit(g)
}

func (s *producerState) fail(send *history.Send, partition int, end time.Duration) {
	extend := func(key streakKey) {
		if s.streaks[key] == nil {
			s.streaks[key] = &streak{begin: send.Begin}
		}
		run := s.streaks[key]
		run.lastFailure, run.resumed, run.quiet = max(run.lastFailure, end), 0, 0
	}
	extend(streakKey{lane: -1, partition: partition})
	extend(streakKey{lane: send.Producer, partition: partition})
	if partition == checks.AnyPartition {
		for _, used := range s.used {
			extend(streakKey{lane: -1, partition: used, guessed: true})
		}
	}
}

// expected is how many acknowledgements should have included one for each partition.
func (s *producerState) expected() int { return acksPerPartition * max(len(s.used), 1) }

func (s *producerState) acknowledge(send *history.Send, partition int) {
	s.emit(streakKey{partition: partition}, send.Begin, send.End, false)
	if s.lastAck = max(s.lastAck, send.End); partition != checks.AnyPartition && !slices.Contains(s.used, partition) {
		s.used = append(s.used, partition)
	}
	for key, run := range s.streaks {
		run.resumed, run.acks, run.quiet = cmp.Or(run.resumed, send.End), run.acks+1, run.quiet+1
		served := key.partition == partition || key.partition == checks.AnyPartition || partition == checks.AnyPartition
		// Failures that have long stopped say no more about a lane that may have ended, or a partition that may be idle.
		stale := (key.guessed || key.lane >= 0) && run.quiet > s.expected() && send.Begin > run.lastFailure+aftermath
		if served && (key.lane < 0 || key.lane == send.Producer) || stale {
			s.end(key, run, false)
		}
	}
}

func (s *producerState) end(key streakKey, run *streak, open bool) {
	delete(s.streaks, key)
	switch {
	case key.lane >= 0:
		s.emit(key, run.begin, run.lastFailure, false)
	case !key.guessed || run.acks >= s.expected():
		s.emit(key, run.begin, max(run.resumed, run.lastFailure), open)
	}
}

// finish ends the streaks that are left. One is still open if it was failing up to the end.
func (s *producerState) finish(all producers) {
	for _, key := range slices.SortedFunc(maps.Keys(s.streaks), func(a, b streakKey) int { return cmp.Or(a.partition-b.partition, a.lane-b.lane) }) {
		run := s.streaks[key]
		if run.resumed == 0 && s.topic.FromWire && key.lane < 0 {
			// A program that has given up sends nothing, so its wait lasts for as long as any other client goes on.
			if run.resumed = all.takeover(s.topic, run.begin); run.resumed == 0 {
				run.lastFailure = max(run.lastFailure, s.topic.Sends[len(s.topic.Sends)-1].Begin)
			}
		}
		s.end(key, run, run.resumed == 0 || run.acks >= s.expected() && s.lastAck < run.lastFailure+aftermath)
	}
}

// takeover returns the first acknowledgement of a producer that began after a time, or 0. A program may replace its client by one with a new id.
func (p producers) takeover(t *history.Topic, after time.Duration) time.Duration {
	older := make([]bool, len(p.all))
	for i := range t.Sends {
		send := &t.Sends[i]
		if producer := p.of(send); send.Begin <= after {
			older[producer] = true
		} else if !older[producer] && send.Outcome == history.Acknowledged {
			return send.End
		}
	}
	return 0
}

// connectionGaps visits the waits that the wire shows only as failed attempts to connect to a partition's leader.
func connectionGaps(h history.History, t *history.Topic, visit func(gap)) {
	producers, builtIn := producersOf(t), builtInClients(h)
	for i := range producers.all {
		p := &producers.all[i]
		var sends []*history.Send
		for j := range t.Sends {
			if producers.of(&t.Sends[j]) == i {
				sends = append(sends, &t.Sends[j])
			}
		}
		if len(sends) > 0 {
			isOwn := func(c client) bool { return mayBe(p.Client, c, builtIn) }
			for _, g := range refusals(h.Wire, t.Name, isOwn) {
				g.topic, g.producer = t, p
				if g.open && sends[len(sends)-1].Begin <= g.end {
					next := producers.takeover(t, g.begin)
					g.end, g.open = max(g.end, next), next == 0
				}
				if extendToNextAck(&g, sends) {
					visit(g)
				}
			}
		}
	}
}

// refusals returns a gap for each time that a client tried in vain to reach what it took for the leader of a partition that it writes to.
// The gap ends when the client learns of another leader, or is answered. Until then it is open.
func refusals(trace wire.Trace, topic string, isOwn func(client) bool) (gaps []gap) {
	leaders, open, exchanges := map[int]int{}, map[int]int{}, trace.Exchanges
	follow := func(until time.Duration) {
		for ; len(exchanges) > 0 && exchanges[0].Sent <= until; exchanges = exchanges[1:] {
			x := &exchanges[0]
			if x.Fate != wire.Answered && x.Fate != wire.OneWay || !isOwn(clientOf(x)) {
				continue
			}
			for partition, believed := range leaders {
				p, _ := x.Partition(topic, partition)
				if i, waiting := open[partition]; waiting && (x.Broker == believed || p.Leader > 0 && p.Leader != believed) {
					gaps[i].end, gaps[i].open = x.Ended, false
					delete(open, partition)
				}
				if p.Leader > 0 {
					leaders[partition] = p.Leader
				}
			}
			for _, p := range x.Partitions {
				if x.API == wire.Produce && p.Topic == topic && p.Error == 0 {
					leaders[p.Number] = x.Broker
				}
			}
		}
	}
	for _, c := range trace.Connections {
		if !c.Failed() || c.Answered > 0 || !isOwn(client{c.Client, c.App}) {
			continue
		}
		follow(c.Opened)
		wanted := []int{checks.AnyPartition}
		if len(leaders) > 0 {
			wanted = slices.DeleteFunc(slices.Sorted(maps.Keys(leaders)), func(partition int) bool { return leaders[partition] != c.Broker })
		}
		for _, partition := range wanted {
			if _, waiting := open[partition]; !waiting {
				open[partition], gaps = len(gaps), append(gaps, gap{begin: c.Opened, partition: partition, open: true})
			}
			gaps[open[partition]].end = c.Closed
		}
	}
	follow(math.MaxInt64)
	return gaps
}

// extendToNextAck counts a producer as waiting until its next acknowledgement, if it was busy when its attempts began to fail.
// An idle one may reconnect without wanting anything. It reports whether the producer had begun at all.
func extendToNextAck(g *gap, sends []*history.Send) (begun bool) {
	next := sort.Search(len(sends), func(i int) bool { return sends[i].Begin > g.begin })
	if next == 0 {
		return false
	}
	unknown := g.partition == checks.AnyPartition
	if unknown || g.begin-sends[next-1].Begin <= aftermath {
		if i := slices.IndexFunc(sends[next:], func(s *history.Send) bool { return s.Outcome == history.Acknowledged }); i >= 0 {
			g.end, g.open = max(g.end, sends[next+i].End), g.open && !unknown
		}
	}
	return true
}
