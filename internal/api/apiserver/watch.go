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
	lease   *lease
	backlog chan []byte
	acks    chan struct{}
	// stopped ends when the watcher stops or disconnects.
	stopped context.Context
	// awaitingAck is held from queueing a line until its ack, so that each ack reaches the right caller.
	awaitingAck sync.Mutex
	overflow    sync.Once
}

func watch(_ context.Context, w http.ResponseWriter, l *lease, req request[api.Subscription]) {
	stopped, stop := context.WithCancel(l.held)
	defer stop()
	r := &relay{lease: l, backlog: make(chan []byte, maxBacklog), acks: make(chan struct{}, 1), stopped: stopped}
	// Subscribe before responding, so that the watcher sees all traffic from then on.
	defer l.nodes.Watch(r.watcher(req.body))()
	upgrade(l.held, w, func(conn net.Conn) {
		go func() {
			defer stop()
			for lines := bufio.NewScanner(conn); lines.Scan() && lines.Text() == api.Ack && len(r.acks) == 0; {
				r.acks <- struct{}{}
			}
		}()
		for stopped.Err() == nil {
			select {
			case line := <-r.backlog:
				_, _ = conn.Write(line)
			case <-stopped.Done():
			}
		}
		for range len(r.backlog) {
			_, _ = conn.Write(<-r.backlog)
		}
	})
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
	if line = append(line, '\n'); !traffic.NeedsAck {
		select {
		case r.backlog <- line:
		default:
			r.overflow.Do(func() { r.lease.cluster.Note("an attached process fell behind, so its evidence lacks some exchanges") })
		}
		return
	}
	r.awaitingAck.Lock()
	defer r.awaitingAck.Unlock()
	select {
	case r.backlog <- line:
	case <-r.stopped.Done():
	}
	select {
	case <-r.acks:
	case <-r.stopped.Done():
	}
}
