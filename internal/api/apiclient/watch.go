package apiclient

import (
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
)

// Watch passes the clients' traffic to a watcher, in order. Traffic on the watcher's Topic waits for the watcher, as it
// does in the server's process. Other traffic arrives a little late, but always before stop returns.
func (l *Lease) Watch(w tap.Watcher) (stop func()) {
	conn, err := upgrade(l.held, l.Client, api.Watch, api.Subscription{
		Topic: w.Topic, Settled: w.Settled != nil, Closed: w.Closed != nil, Produced: w.Produced != nil, Fetched: w.Fetched != nil,
	}, l.grant.Lease)
	if err != nil {
		l.fail(err)
		return func() {}
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer conn.Close()
		for lines := json.NewDecoder(conn); ; {
			var traffic api.Traffic
			if lines.Decode(&traffic) != nil {
				return
			}
			if deliver(traffic, w); traffic.NeedsAck {
				_, _ = fmt.Fprintln(conn, api.Ack)
			}
		}
	}()
	return sync.OnceFunc(func() {
		_ = conn.SetDeadline(time.Now().Add(grace))
		_, _ = fmt.Fprintln(conn, api.StopWatch)
		<-drained
	})
}

func deliver(t api.Traffic, w tap.Watcher) {
	switch {
	case t.Settled != nil:
		w.Settled(*t.Settled)
	case t.Closed != nil:
		w.Closed(*t.Closed)
	case t.Produced != nil:
		w.Produced(*t.Produced, t.Partition, api.KafkaRecords(w.Topic, t.Records))
	case t.Fetched != nil:
		w.Fetched(*t.Fetched, api.KafkaRecords(w.Topic, t.Records))
	}
}
