package apiserver

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
)

// maxBacklog is how far a watcher may fall behind. A watcher that is stopped in a debugger must not block unrelated clients.
const maxBacklog = 1 << 14

// relay passes traffic to a watcher in another process, in order.
type relay struct {
	backlog chan message
	// stopped ends when the watcher stops or disconnects.
	stopped context.Context
	// overflow is called when traffic is dropped.
	overflow func()
}

type message struct {
	line []byte
	// acked is nil unless the traffic needs an ack.
	acked chan struct{}
}

func watch(_ context.Context, w http.ResponseWriter, l *lease, r request[api.Subscription]) {
	stopped, stop := context.WithCancel(l.held)
	defer stop()
	relay := &relay{backlog: make(chan message, maxBacklog), stopped: stopped, overflow: sync.OnceFunc(func() {
		l.cluster.Note("an attached process fell behind, so its evidence lacks some exchanges")
	})}
	// Subscribe before responding, so that the watcher sees all traffic from then on.
	defer l.nodes.Watch(relay.watcher(r.body))()
	upgrade(l.held, w, func(conn net.Conn) {
		acks := make(chan struct{}, 1)
		go func() {
			defer stop()
			for lines := bufio.NewScanner(conn); lines.Scan() && lines.Text() == api.Ack; {
				select {
				case acks <- struct{}{}:
				default: // Only one ack is ever due.
				}
			}
		}()
		relay.write(conn, acks)
	})
}

// write sends the backlog until the watcher stops, and then the rest of it.
func (r *relay) write(conn net.Conn, acks <-chan struct{}) {
	for {
		select {
		case next := <-r.backlog:
			if _, err := conn.Write(next.line); err == nil && next.acked != nil {
				select {
				case <-acks:
					close(next.acked)
				case <-r.stopped.Done():
				}
			}
		case <-r.stopped.Done():
			for range len(r.backlog) {
				_, _ = conn.Write((<-r.backlog).line)
			}
			return
		}
	}
}

func (r *relay) watcher(to api.Subscription) tap.Watcher {
	w := tap.Watcher{Topic: to.Topic}
	if to.Settled {
		w.Settled = func(e wire.Exchange) {
			r.enqueue(api.Traffic{Settled: &e, NeedsAck: to.Topic != "" && wire.Filter{Topic: to.Topic}.Matches(e)})
		}
	}
	if to.Closed {
		w.Closed = func(c wire.Connection) { r.enqueue(api.Traffic{Closed: &c}) }
	}
	if to.Produced {
		w.Produced = func(e wire.Exchange, p wire.Partition, records []*kgo.Record) {
			r.enqueue(api.Traffic{Produced: &e, Partition: p, Records: api.RecordsOf(records), NeedsAck: true})
		}
	}
	if to.Fetched {
		w.Fetched = func(e wire.Exchange, records []*kgo.Record) {
			r.enqueue(api.Traffic{Fetched: &e, Records: api.RecordsOf(records), NeedsAck: true})
		}
	}
	return w
}

// enqueue encodes the traffic at once, because the tap reuses the records' bytes after it returns.
func (r *relay) enqueue(traffic api.Traffic) {
	line, _ := json.Marshal(traffic) // It is plain data.
	next := message{line: append(line, '\n')}
	if !traffic.NeedsAck {
		select {
		case r.backlog <- next:
		default:
			r.overflow()
		}
		return
	}
	next.acked = make(chan struct{})
	select {
	case r.backlog <- next:
	case <-r.stopped.Done():
	}
	select {
	case <-next.acked:
	case <-r.stopped.Done():
	}
}
