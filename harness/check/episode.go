package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// stream is one client's use of one partition.
type stream struct {
	client    client
	api       wire.API
	topic     string
	partition int
}

func (s stream) String() string {
	return fmt.Sprintf("%s (%s %s/%d)", s.client, s.api, errmsg.Printable(s.topic), s.partition)
}

// episode runs from when a client reached a stale leader to its next success on that partition.
type episode struct {
	stream
	stale int
	met   history.Event
	// refused is whether the stale leader said so, rather than fall silent.
	refused bool
	// failed is whether a request for the partition failed, not just a connection to its leader.
	failed bool
	// waiting is when the client is first known to have wanted the partition. It is 0 if its connection only died while idle.
	waiting time.Duration
	// since is when the last request that the stale leader served was sent.
	since time.Duration
	// served is the success, and retry the first request to the broker that gave it. They are nil if there was none.
	retry, served *wire.Exchange
	// asked is the first request to each broker since the episode began.
	asked map[int]*wire.Exchange
}

// episodesIn finds the episodes of the streams that a filter selects.
func episodesIn(trace wire.Trace, filter wire.Filter) []*episode {
	type service struct {
		broker int
		sent   time.Duration
	}
	var all []*episode
	servers, open := map[stream]service{}, map[stream]*episode{}
	begin := func(s stream, broker int, at time.Duration, text string) *episode {
		if open[s] == nil {
			open[s] = &episode{stream: s, stale: broker, met: history.Event{At: at, Text: text}, since: servers[s].sent, asked: map[int]*wire.Exchange{}}
			all = append(all, open[s])
		}
		return open[s]
	}
	dead := slices.DeleteFunc(slices.Clone(trace.Connections), func(c wire.Connection) bool { return !c.Failed() || c.Ending == wire.ClosedByClient })
	slices.SortStableFunc(dead, func(a, b wire.Connection) int { return cmp.Compare(a.Closed, b.Closed) })
	closeConnections := func(until time.Duration) {
		for ; len(dead) > 0 && dead[0].Closed <= until; dead = dead[1:] {
			for s, server := range servers {
				if c := dead[0]; s.client == (client{c.Client, c.App}) && server.broker == c.Broker {
					if e := begin(s, c.Broker, c.Closed, c.String()); e.waiting == 0 && c.Answered == 0 {
						e.waiting = c.Opened
					}
				}
			}
		}
	}

	for i := range trace.Exchanges {
		x := &trace.Exchanges[i]
		closeConnections(x.Sent)
		if !slices.Contains(routed, x.API) || filter.API != "" && filter.API != x.API || !filter.MatchesClient(x.Client) || x.Fate == wire.Pending {
			continue
		}
		for _, p := range x.Partitions {
			s := stream{clientOf(x), x.API, p.Topic, p.Number}
			if p.Number == wire.WholeTopic || !filter.MatchesPartition(p.Topic, p.Number) {
				continue
			}
			e := open[s]
			if e != nil && e.asked[x.Broker] == nil && x.Sent >= e.met.At {
				e.asked[x.Broker] = x
			}
			switch refused := p.Error == wire.NotLeaderOrFollower || p.Error == wire.FencedLeaderEpoch; {
			case refused || x.Fate == wire.Lost:
				e = begin(s, x.Broker, x.Ended, x.String())
				e.failed, e.refused, e.waiting = true, e.refused || refused, cmp.Or(e.waiting, x.Ended)
			case p.Error == 0 && x.Error == 0 && (e == nil || e.asked[x.Broker] != nil):
				if servers[s] = (service{x.Broker, x.Sent}); e != nil {
					e.retry, e.served = e.asked[x.Broker], x
					delete(open, s)
				}
			}
		}
	}
	closeConnections(math.MaxInt64)
	slices.SortStableFunc(all, func(a, b *episode) int {
		return cmp.Or(cmp.Compare(a.met.At, b.met.At), cmp.Compare(a.String(), b.String()))
	})
	return all
}

// routed are the APIs that must reach a partition's leader.
var routed = []wire.API{wire.Produce, wire.Fetch, wire.ShareFetch}

// told returns the first Metadata reply, and the first hint, that named the new leader in time for the retry.
func (e *episode) told(trace wire.Trace) (metadata, hint *wire.Exchange) {
	since := e.since
	if e.served.Broker == e.stale {
		since = e.met.At // The client knew of this broker before, and must have asked again.
	}
	// A request that is still pipelined to the same broker is no retry, so the success bounds the search.
	until := e.served.Sent
	for i := range trace.Exchanges {
		x := &trace.Exchanges[i]
		if x.Sent > until {
			break
		}
		if clientOf(x) != e.client || x.Fate != wire.Answered || x.Ended < since || x.Ended > until {
			continue
		}
		switch p, _ := x.Partition(e.topic, e.partition); {
		case p.Leader != e.served.Broker:
		case x.API != wire.Metadata:
			hint = cmp.Or(hint, x)
		case e.served.Broker == e.stale || x.Ended <= e.retry.Sent || hint == nil:
			metadata = cmp.Or(metadata, x)
		}
	}
	return metadata, hint
}
