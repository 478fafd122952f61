package tap

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/wire"
)

// shelfCapacity bounds each of the journal's three shelves, in units of about 100 bytes.
const shelfCapacity = 200_000

// shelf keeps the newest entries that fit.
type shelf[Entry wire.Exchange | wire.Connection] struct {
	entries []shelved[Entry]
	weight  int
	// dropped is when the newest entry that was dropped had ended.
	dropped time.Duration
}

type shelved[Entry wire.Exchange | wire.Connection] struct {
	entry  Entry
	ended  time.Duration
	weight int
}

func (s *shelf[Entry]) add(entry Entry, ended time.Duration, weight int) {
	s.entries, s.weight = append(s.entries, shelved[Entry]{entry, ended, weight}), s.weight+weight
	for s.weight > shelfCapacity {
		oldest := s.entries[0]
		s.entries[0], s.entries = shelved[Entry]{}, s.entries[1:]
		s.weight, s.dropped = s.weight-oldest.weight, oldest.ended
	}
}

func (s *shelf[Entry]) appendSince(to []Entry, since time.Duration) []Entry {
	for _, kept := range s.entries {
		if kept.ended >= since {
			to = append(to, kept.entry)
		}
	}
	return to
}

// journal keeps the latest traffic, and tells watchers of all of it.
type journal struct {
	lastExchange atomic.Int64
	watchers     atomic.Pointer[[]*Watcher]

	mu             sync.Mutex
	lastConnection int
	open           map[int]*connection
	connections    shelf[wire.Connection]
	// A busy client fills routine in minutes, and notable keeps what a fault caused for far longer.
	routine, notable shelf[wire.Exchange]
	// servers is the broker that last served each stream without an error.
	servers map[stream]int
}

// stream is one client's use of one partition.
type stream struct {
	client, app string
	api         wire.API
	partitionKey
}

func newJournal() *journal {
	j := &journal{open: map[int]*connection{}, servers: map[stream]int{}}
	j.watchers.Store(new([]*Watcher))
	return j
}

func (j *journal) nextExchange() int { return int(j.lastExchange.Add(1)) }

func (j *journal) opened(c *connection) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lastConnection++
	c.record.ID, j.open[j.lastConnection] = j.lastConnection, c
}

// textWeight counts text whose length a client chooses.
func textWeight(texts ...string) (weight int) {
	for _, text := range texts {
		weight += len(text) / 100
	}
	return weight
}

func (j *journal) closed(record wire.Connection) {
	j.mu.Lock()
	delete(j.open, record.ID)
	j.connections.add(record, record.Closed, 2+textWeight(record.Client))
	j.mu.Unlock()
	for _, watcher := range *j.watchers.Load() {
		if watcher.Closed != nil {
			watcher.Closed(record)
		}
	}
}

func (j *journal) settled(e wire.Exchange) {
	weight := 2 + textWeight(e.Client, e.Group, e.Member)
	for _, p := range e.Partitions {
		weight += 1 + textWeight(p.Topic)
	}
	j.mu.Lock()
	if j.isRoutine(e) {
		j.routine.add(e, e.Ended, weight)
	} else {
		j.notable.add(e, e.Ended, weight)
	}
	j.mu.Unlock()
	for _, watcher := range *j.watchers.Load() {
		if watcher.Settled != nil {
			watcher.Settled(e)
		}
	}
}

func (j *journal) isRoutine(e wire.Exchange) bool {
	if !slices.Contains([]wire.API{wire.Produce, wire.Fetch, wire.ShareFetch, wire.OffsetCommit}, e.API) {
		return false
	}
	if len(j.servers) > shelfCapacity {
		clear(j.servers)
	}
	served := e.Fate != wire.Lost && e.Error == 0
	routine := served && e.Note == ""
	for _, p := range e.Partitions {
		key := stream{e.Client, e.App, e.API, partitionKey{p.Topic, p.Number}}
		routine = routine && p.Error == 0 && j.servers[key] == e.Broker
		if j.servers[key] = e.Broker; !served || p.Error != 0 {
			delete(j.servers, key)
		}
	}
	return routine
}

func (j *journal) live() []*connection {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Values(j.open))
}

// Trim drops all that has ended. It leaves no mark of a gap, so call it only when nobody will ask for the past.
func (t *Tap) Trim() {
	j := t.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.connections, j.routine, j.notable, j.servers = shelf[wire.Connection]{}, shelf[wire.Exchange]{}, shelf[wire.Exchange]{}, map[stream]int{}
}

// Trace returns what had not ended before a time.
func (t *Tap) Trace(since time.Duration) wire.Trace {
	// What is settled between the two looks is seen twice, and never missed.
	var open wire.Trace
	for _, c := range t.journal.live() {
		record, pending := c.snapshot()
		open.Connections, open.Exchanges = append(open.Connections, record), append(open.Exchanges, pending...)
	}
	j := t.journal
	j.mu.Lock()
	trace := wire.Trace{
		Exchanges:   append(j.notable.appendSince(j.routine.appendSince(nil, since), since), open.Exchanges...),
		Connections: append(j.connections.appendSince(nil, since), open.Connections...),
		Thinned:     j.routine.dropped,
		Forgotten:   max(j.notable.dropped, j.connections.dropped),
	}
	j.mu.Unlock()

	slices.SortStableFunc(trace.Exchanges, func(a, b wire.Exchange) int { return cmp.Or(cmp.Compare(a.Sent, b.Sent), a.ID-b.ID) })
	trace.Exchanges = slices.CompactFunc(trace.Exchanges, func(a, b wire.Exchange) bool { return a.ID == b.ID })
	slices.SortStableFunc(trace.Connections, func(a, b wire.Connection) int { return cmp.Or(cmp.Compare(a.Opened, b.Opened), a.ID-b.ID) })
	trace.Connections = slices.CompactFunc(trace.Connections, func(a, b wire.Connection) bool { return a.ID == b.ID })
	return trace.Since(since)
}
