package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/await"
)

// workers are goroutines that may be running your own code, which may never return.
type workers struct {
	// ctx ends when they are to stop.
	ctx     context.Context
	stop    context.CancelFunc
	running atomic.Int64
}

func newWorkers(alive context.Context) *workers {
	w := &workers{}
	w.ctx, w.stop = context.WithCancel(alive)
	return w
}

func (w *workers) start(work func()) {
	w.running.Add(1)
	go func() {
		defer w.running.Add(-1)
		work()
	}()
}

func (w *workers) idle() bool { return w.running.Load() == 0 }

func (w *workers) wait(ctx context.Context) {
	for !w.idle() && sleep(ctx, time.Millisecond) {
		continue
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// restartPause keeps code that fails at once from being restarted in a busy loop.
const restartPause = 100 * time.Millisecond

// supervise runs a service until the workers are stopped, and again if it returns or its topic is replaced.
func (l *Load) supervise(w *workers, name string, of *recorder, builtIn bool, run func(context.Context) error) {
	w.start(func() {
		for last := ""; ; {
			ctx, cancel := context.WithCancel(w.ctx)
			if builtIn {
				cancel()
				ctx, cancel = await.Either(w.ctx, of.topicContext())
			}
			err := run(ctx)
			crashed := ctx.Err() == nil
			cancel()
			if note := fmt.Sprintf("%s returned, and is restarted: %v", name, err); crashed && note != last {
				l.env.Cluster.Note(note)
				last = note
			}
			if !sleep(w.ctx, restartPause) {
				return
			}
		}
	})
}
