package timeline

import (
	"io"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

// Source is a recorder in another process.
type Source interface {
	Note(text string)
	// Since returns every fault, and the events and changes after the given counts. On failure it returns nothing.
	Since(events, changes int) ([]history.Fault, []history.Event, []history.Change)
}

type follower struct {
	Source
	mu sync.Mutex
}

// Follow returns a recorder that passes its notes to a source, and reads from it. start is the source's Started.
func Follow(source Source, start time.Time, log io.Writer) *Recorder {
	return &Recorder{start: start, log: log, source: &follower{Source: source}}
}

func (r *Recorder) catchUp() {
	if r.source == nil {
		return
	}
	r.source.mu.Lock()
	defer r.source.mu.Unlock()
	r.mu.Lock()
	knownEvents, knownChanges := len(r.events), len(r.changes)
	r.mu.Unlock()
	faults, events, changes := r.source.Since(knownEvents, knownChanges)

	r.mu.Lock()
	defer r.mu.Unlock()
	if len(faults) > 0 {
		r.faults = faults
	}
	for _, event := range events {
		r.add(event)
	}
	r.changes = append(r.changes, changes...)
}
