package tap

import "sync"

// maxQueuedBytes plays the part of a TCP window: beyond it the sender blocks.
const maxQueuedBytes = 4 << 20

// sendQueue keeps the frames of one direction in order. A frame that nothing holds up is written by
// the goroutine that read it. Others queue, so that reading goes on and a client that gives up is noticed.
type sendQueue struct {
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

func newSendQueue(workers *sync.WaitGroup) *sendQueue {
	q := &sendQueue{workers: workers}
	q.room.L = &q.mu
	return q
}

// pass runs a step after all earlier ones, and reports whether that is yet to happen. One goroutine calls it.
func (q *sendQueue) pass(next step, mayWait bool) (queued bool) {
	q.mu.Lock()
	if len(q.queue) == 0 && !mayWait {
		q.mu.Unlock()
		next.run()
		return false
	}
	defer q.mu.Unlock()
	for q.queued > maxQueuedBytes {
		q.room.Wait()
	}
	q.queued += next.size
	if q.queue = append(q.queue, next); len(q.queue) == 1 {
		q.workers.Go(q.drain)
	}
	return true
}

func (q *sendQueue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.queue) > 0 {
		head := q.queue[0]
		q.mu.Unlock()
		head.run()
		q.mu.Lock()
		q.queue[0], q.queue, q.queued = step{}, q.queue[1:], q.queued-head.size
		q.room.Signal()
	}
}
