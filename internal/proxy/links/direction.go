package links

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// direction is one direction of a link, shared by all its connections.
type direction struct {
	from, to int
	class    string
	// dials is true in the direction in which connections are opened.
	dials bool

	condition  atomic.Pointer[condition]
	lastActive atomic.Int64

	pace   sync.Mutex
	freeAt time.Time
}

func newDirection(from, to int, class string, dials bool) *direction {
	d := &direction{from: from, to: to, class: class, dials: dials}
	d.condition.Store(combine(nil))
	return d
}

func (d *direction) coveredBy(rule Rule) bool {
	return rule.Covers(d.from, d.to, d.class) && (d.dials || !rule.Effect.Refuse)
}

func (d *direction) applyRules(rules []*activeRule) *condition {
	rules = slices.DeleteFunc(slices.Clone(rules), func(rule *activeRule) bool { return !d.coveredBy(rule.Rule) })
	if !slices.Equal(rules, d.condition.Load().rules) {
		d.pace.Lock()
		d.freeAt = time.Time{}
		d.pace.Unlock()
		close(d.condition.Swap(combine(rules)).outdated)
	}
	return d.condition.Load()
}

func (d *direction) activeWithin(window time.Duration) bool {
	return time.Since(time.Unix(0, d.lastActive.Load())) < window
}

// reserve takes bandwidth for some bytes, and returns the time at which they will have been sent.
func (d *direction) reserve(bytes, bytesPerSecond int) time.Time {
	d.pace.Lock()
	defer d.pace.Unlock()
	d.freeAt = later(d.freeAt, time.Now()).Add(time.Duration(bytes) * time.Second / time.Duration(bytesPerSecond))
	return d.freeAt
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
