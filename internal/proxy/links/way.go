package links

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// way is one direction of a link, shared by all its connections.
type way struct {
	from, to int
	class    string
	// opens is whether connections are opened in this direction.
	opens bool

	condition   atomic.Pointer[condition]
	lastCarried atomic.Int64

	pace   sync.Mutex
	freeAt time.Time
}

func newWay(from, to int, class string, opens bool) *way {
	w := &way{from: from, to: to, class: class, opens: opens}
	w.condition.Store(combine(nil))
	return w
}

func (w *way) coveredBy(rule Rule) bool {
	return rule.Covers(w.from, w.to, w.class) && (w.opens || !rule.Effect.Refuse)
}

func (w *way) obey(rules []*activeRule) *condition {
	rules = slices.DeleteFunc(slices.Clone(rules), func(rule *activeRule) bool { return !w.coveredBy(rule.Rule) })
	if !slices.Equal(rules, w.condition.Load().rules) {
		w.pace.Lock()
		w.freeAt = time.Time{}
		w.pace.Unlock()
		close(w.condition.Swap(combine(rules)).outdated)
	}
	return w.condition.Load()
}

func (w *way) carriedWithin(window time.Duration) bool {
	return time.Since(time.Unix(0, w.lastCarried.Load())) < window
}

// reserve books the way for some bytes and returns when they have crossed it.
func (w *way) reserve(bytes, bytesPerSecond int) time.Time {
	w.pace.Lock()
	defer w.pace.Unlock()
	w.freeAt = later(w.freeAt, time.Now()).Add(time.Duration(bytes) * time.Second / time.Duration(bytesPerSecond))
	return w.freeAt
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
