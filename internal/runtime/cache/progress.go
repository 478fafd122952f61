package cache

import (
	"fmt"
	"sync"
	"time"
)

const reminderInterval = 10 * time.Second

// progressMu lets clusters share a writer that is not safe for concurrent use.
var progressMu sync.Mutex

// Say writes one line of progress.
func (c *Cache) Say(line string) {
	progressMu.Lock()
	defer progressMu.Unlock()
	_, _ = fmt.Fprintf(c.progress, "kraftchaos: %s\n", line)
}

// Announce reports that slow work has begun, and prints reminders until done is called.
func (c *Cache) Announce(doing string) (done func()) {
	c.Say(doing + " (first run only)")
	began, finished := time.Now(), make(chan struct{})
	var reminder sync.WaitGroup
	reminder.Go(func() {
		for {
			select {
			case <-finished:
				return
			case <-time.After(reminderInterval):
				c.Say(fmt.Sprintf("still %s, %s so far", doing, time.Since(began).Round(time.Second)))
			}
		}
	})
	return func() {
		close(finished)
		reminder.Wait()
	}
}
