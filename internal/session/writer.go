package session

import (
	"math"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
)

// flushInterval bounds what a killed process loses of its evidence.
const flushInterval = 100 * time.Millisecond

// evidenceWriter writes a session's bundle as the run goes.
type evidenceWriter struct {
	*evidence.Writer
	session *Session
	unwatch func()
	stop    chan struct{}
	writing sync.WaitGroup

	opening sync.Mutex
	topics  int

	// What has been written so far. Only one goroutine at a time catches up.
	faults          []history.Fault
	outages         []history.Outage
	events, changes int
	logs            map[int]int
}

func newEvidenceWriter(t *Session, writer *evidence.Writer) *evidenceWriter {
	s := &evidenceWriter{Writer: writer, session: t, stop: make(chan struct{}), logs: map[int]int{}}
	nodes := control.ViewOf(t.cluster)
	for _, node := range nodes.Nodes() {
		if s.logs[node.ID] = 0; t.began > 0 {
			_, s.logs[node.ID] = nodes.LogSince(node.ID, math.MaxInt)
		}
	}
	s.unwatch = nodes.Watch(tap.Watcher{Settled: s.Exchange, Closed: s.Connection})
	s.writing.Go(func() {
		for {
			s.catchUp()
			select {
			case <-s.stop:
				return
			case <-time.After(flushInterval):
			}
		}
	})
	return s
}

func (s *evidenceWriter) add(line evidence.Line) (topic int) {
	if line.Opened != nil {
		s.opening.Lock()
		defer s.opening.Unlock()
		s.topics++
		topic = s.topics
	}
	s.Add(line)
	return topic
}

func (s *evidenceWriter) catchUp() {
	faults, outages := s.session.ownFaults(), s.session.loadEnv.Monitor.Outages()
	for i, fault := range faults {
		if i >= len(s.faults) || s.faults[i].End != fault.End {
			s.Add(evidence.Line{Number: i + 1, Fault: &fault})
		}
	}
	for i, outage := range outages {
		if i >= len(s.outages) || s.outages[i] != outage {
			s.Add(evidence.Line{Number: i + 1, Outage: &outage})
		}
	}
	events, changes := s.session.ownEvents(), control.ViewOf(s.session.cluster).Timeline().Changes()
	for _, event := range events[s.events:] {
		s.Add(evidence.Line{Event: &event})
	}
	for _, change := range changes[s.changes:] {
		s.Add(evidence.Line{Change: &change})
	}
	s.faults, s.outages, s.events, s.changes = faults, outages, len(events), len(changes)

	nodes := control.ViewOf(s.session.cluster)
	for _, node := range nodes.Nodes() {
		if _, known := s.logs[node.ID]; !known {
			s.logs[node.ID] = 0
		}
	}
	for id, position := range s.logs {
		var text string
		text, s.logs[id] = nodes.LogSince(id, position)
		s.Log(id, text)
	}
	s.Flush()
}

func (s *evidenceWriter) close(failed bool, failure string) error {
	close(s.stop)
	s.writing.Wait()
	now := s.session.cluster.Now()
	// In this order, an exchange that ends meanwhile is written twice rather than missed.
	open := s.session.cluster.Trace(now)
	s.unwatch()
	for _, e := range open.Exchanges {
		if e.Fate == wire.Pending {
			s.Exchange(e)
		}
	}
	for _, c := range open.Connections {
		if c.Ending == "" {
			s.Connection(c)
		}
	}
	s.catchUp()
	return s.Close(evidence.Closed{At: now, Failed: failed, Failure: failure, Rerun: s.session.Rerun()})
}
