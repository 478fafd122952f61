package apiserver

import (
	"bytes"
	"context"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
)

// backlog is how far a watcher may fall behind. One that a debugger has stopped must not hold up other clients.
const backlog = 1 << 14

// relay passes traffic to a watcher in another process, in order.
type relay struct {
	topic string
	queue chan relayed
	// stopped is closed once the watcher wants no more, or has gone.
	stopped chan struct{}
	// overflow is called if traffic is left out.
	overflow func()
}

type relayed struct {
	apiclient.Traffic
	// seen is closed once the watcher has seen traffic that is awaited.
	seen chan struct{}
}

func watch(_ context.Context, l *lease, conn apiclient.Conn) {
	var interest apiclient.Interest
	if conn.Decode(&interest) != nil {
		return
	}
	r := &relay{topic: interest.Topic, queue: make(chan relayed, backlog), stopped: make(chan struct{})}
	r.overflow = sync.OnceFunc(func() {
		l.cluster.Note("an attached process fell behind, so its evidence lacks some exchanges")
	})
	defer control.Of(l.cluster).Watch(r.watcher(interest))()
	defer context.AfterFunc(l.held, func() { _ = conn.Close() })()
	reply(conn, none{}, nil)

	answers := make(chan struct{}, 1)
	go func() {
		defer close(r.stopped)
		for more := false; conn.Decode(&more) == nil && more; more = false {
			answers <- struct{}{}
		}
	}()
	r.pump(conn, answers)
}

func (r *relay) pump(conn apiclient.Conn, answers <-chan struct{}) {
	for {
		select {
		case next := <-r.queue:
			if conn.Encode(next.Traffic) == nil && next.Awaited {
				select {
				case <-answers:
					close(next.seen)
				case <-r.stopped:
				}
			}
		case <-r.stopped:
			for range len(r.queue) {
				_ = conn.Encode((<-r.queue).Traffic)
			}
			return
		}
	}
}

func (r *relay) watcher(interest apiclient.Interest) tap.Watcher {
	w := tap.Watcher{Topic: interest.Topic}
	if interest.Settled {
		w.Settled = func(e wire.Exchange) {
			r.pass(apiclient.Traffic{Settled: &e, Awaited: r.topic != "" && wire.Filter{Topic: r.topic}.Matches(e)})
		}
	}
	if interest.Closed {
		w.Closed = func(c wire.Connection) { r.pass(apiclient.Traffic{Closed: &c}) }
	}
	if interest.Produced {
		w.Produced = func(e wire.Exchange, p wire.Partition, records []*kgo.Record) {
			r.pass(apiclient.Traffic{Produced: &e, Partition: p, Records: copied(records), Awaited: true})
		}
	}
	if interest.Fetched {
		w.Fetched = func(e wire.Exchange, records []*kgo.Record) {
			r.pass(apiclient.Traffic{Fetched: &e, Records: copied(records), Awaited: true})
		}
	}
	return w
}

func (r *relay) pass(traffic apiclient.Traffic) {
	if !traffic.Awaited {
		select {
		case r.queue <- relayed{Traffic: traffic}:
		default:
			r.overflow()
		}
		return
	}
	awaited := relayed{traffic, make(chan struct{})}
	select {
	case r.queue <- awaited:
	case <-r.stopped:
	}
	select {
	case <-awaited.seen:
	case <-r.stopped:
	}
}

// copied owns its bytes, since a watcher that stops lets the tap reuse them while they may still be queued.
func copied(records []*kgo.Record) []apiclient.Record {
	copies := make([]apiclient.Record, len(records))
	for i, r := range records {
		copies[i] = apiclient.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Partition: r.Partition, Offset: r.Offset}
		for _, header := range r.Headers {
			copies[i].Headers = append(copies[i].Headers, kgo.RecordHeader{Key: strings.Clone(header.Key), Value: bytes.Clone(header.Value)})
		}
	}
	return copies
}
