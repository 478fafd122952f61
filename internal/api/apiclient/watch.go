package apiclient

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
)

// Watch tells a watcher of the clients' traffic. Traffic about its Topic waits for the watcher, as in the
// owner's process. Any other is told a moment late, and all of it by the time that stop returns.
func (c *Cluster) Watch(watcher tap.Watcher) (stop func()) {
	conn, _, err := Watch.stream(c.held, c.name, c.grant.Lease, Interest{
		Topic:   watcher.Topic,
		Settled: watcher.Settled != nil, Closed: watcher.Closed != nil, Produced: watcher.Produced != nil, Fetched: watcher.Fetched != nil,
	})
	if err != nil {
		c.fail(err)
		return func() {}
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer conn.Close()
		for {
			var traffic Traffic
			if conn.Decode(&traffic) != nil {
				return
			}
			if traffic.tell(watcher); traffic.Awaited {
				_ = conn.Encode(true)
			}
		}
	}()
	return sync.OnceFunc(func() {
		_ = conn.SetDeadline(time.Now().Add(answerGrace))
		_ = conn.Encode(false)
		<-drained
	})
}

func (t Traffic) tell(watcher tap.Watcher) {
	records := make([]*kgo.Record, len(t.Records))
	for i, r := range t.Records {
		records[i] = &kgo.Record{Topic: watcher.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers, Partition: r.Partition, Offset: r.Offset}
	}
	switch {
	case t.Settled != nil:
		watcher.Settled(*t.Settled)
	case t.Closed != nil:
		watcher.Closed(*t.Closed)
	case t.Produced != nil:
		watcher.Produced(*t.Produced, t.Partition, records)
	case t.Fetched != nil:
		watcher.Fetched(*t.Fetched, records)
	}
}
