package tap

import "sync"

// maxQueuedBytes plays the part of a TCP window: beyond it the sender blocks.
const maxQueuedBytes = 4 << 20

// outlet keeps the frames of one direction in order. A frame that nothing holds up is written by
// the goroutine that read it. Others queue, so that reading goes on and a client that gives up is noticed.
type outlet struct {
	workers *sync.WaitGroup

	mu     sync.Mutex
	room   sync.Cond
	queue  []step
	queued int
}

// step passes one frame on, or the end of the stream.
type step struct {
	size int
	run  func()
}

func newOutlet(workers *sync.WaitGroup) *outlet {
	o := &outlet{workers: workers}
	o.room.L = &o.mu
	return o
}

// pass runs a step after all earlier ones, and reports whether that is yet to happen. One goroutine calls it.
func (o *outlet) pass(next step, mayWait bool) (queued bool) {
	o.mu.Lock()
	if len(o.queue) == 0 && !mayWait {
		o.mu.Unlock()
		next.run()
		return false
	}
	defer o.mu.Unlock()
	for o.queued > maxQueuedBytes {
		o.room.Wait()
	}
	o.queued += next.size
	if o.queue = append(o.queue, next); len(o.queue) == 1 {
		o.workers.Go(o.drain)
	}
	return true
}

func (o *outlet) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		head := o.queue[0]
		o.mu.Unlock()
		head.run()
		o.mu.Lock()
		o.queue[0], o.queue, o.queued = step{}, o.queue[1:], o.queued-head.size
		o.room.Signal()
	}
}
