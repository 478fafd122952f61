package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/await"
)

// crew is goroutines that may be running your own code, which may never return.
type crew struct {
	// working ends when they are to stop.
	working context.Context
	dismiss context.CancelFunc
	running atomic.Int64
}

func newCrew(alive context.Context) *crew {
	c := &crew{}
	c.working, c.dismiss = context.WithCancel(alive)
	return c
}

func (c *crew) start(work func()) {
	c.running.Add(1)
	go func() {
		defer c.running.Add(-1)
		work()
	}()
}

func (c *crew) idle() bool { return c.running.Load() == 0 }

func (c *crew) wait(ctx context.Context) {
	for !c.idle() && pause(ctx, time.Millisecond) {
		continue
	}
}

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// restartPause keeps code that fails at once from being restarted in a busy loop.
const restartPause = 100 * time.Millisecond

// supervise runs a service until the crew is dismissed, and again if it returns or its topic is replaced.
func (l *Load) supervise(c *crew, name string, of *ledger, builtIn bool, run func(context.Context) error) {
	c.start(func() {
		for last := ""; ; {
			ctx, cancel := context.WithCancel(c.working)
			if builtIn {
				cancel()
				ctx, cancel = await.Either(c.working, of.incarnation())
			}
			err := run(ctx)
			crashed := ctx.Err() == nil
			cancel()
			if note := fmt.Sprintf("%s returned, and is restarted: %v", name, err); crashed && note != last {
				l.stage.Cluster.Note(note)
				last = note
			}
			if !pause(c.working, restartPause) {
				return
			}
		}
	})
}
