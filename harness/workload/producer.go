// Package workload drives an application's client, and records what it saw.
package workload

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
)

// Publish sends one record, and returns nil only once it is acknowledged.
// It may wrap or drop the key or the value, as long as one of them stays readable in the record.
type Publish func(ctx context.Context, key, value []byte) error

// Pace says how hard a producer is driven. The zero value works.
type Pace struct {
	// Rate is the most sends that begin in a second. The default is 200.
	Rate int
	// Concurrency is how many sends may be under way at once. The default
	// is 1, so that Publish need not be safe for concurrent use.
	Concurrency int
}

const (
	defaultRate = 200
	// cancelGrace is how long a cancelled send has to return before it is abandoned.
	cancelGrace = time.Second
)

var errUnanswered = errors.New("the send had not returned when the load finished")

// Producer sends uniquely numbered records in the background.
type Producer struct {
	recorder *history.Recorder
	// prefix starts every key, and tells this load's records from any other's.
	prefix  string
	pattern *regexp.Regexp

	stopSending, cancelSends context.CancelFunc
	idle                     chan struct{} // closed once every sender has returned

	mu       sync.Mutex
	sends    []history.Send
	finished bool
	progress chan struct{} // closed and replaced when a send returns
}

// Produce starts calling publish, until Finish.
func Produce(recorder *history.Recorder, publish Publish, pace Pace) (*Producer, error) {
	if publish == nil {
		return nil, errors.New("the publish function is nil; pass the one that sends a record")
	}
	if pace.Rate < 0 || pace.Concurrency < 0 {
		return nil, fmt.Errorf("the pace %+v is negative; use 0 for the default", pace)
	}
	if pace.Rate == 0 {
		pace.Rate = defaultRate
	}
	p := &Producer{
		recorder: recorder,
		prefix:   "kraftchaos-" + rand.Text()[:8] + "-",
		idle:     make(chan struct{}),
		progress: make(chan struct{}),
	}
	// The closing letter keeps a digit that follows in a wrapped payload out of the number.
	p.pattern = regexp.MustCompile(p.prefix + `(\d+)x`)
	sending, stopSending := context.WithCancel(context.Background())
	sends, cancelSends := context.WithCancel(context.Background())
	p.stopSending, p.cancelSends = stopSending, cancelSends

	turns := time.NewTicker(max(time.Second/time.Duration(pace.Rate), time.Microsecond))
	var senders sync.WaitGroup
	for range max(pace.Concurrency, 1) {
		senders.Go(func() {
			for sending.Err() == nil {
				select {
				case <-sending.Done():
				case <-turns.C:
					p.send(sends, publish)
				}
			}
		})
	}
	go func() {
		senders.Wait()
		turns.Stop()
		close(p.idle)
	}()
	return p, nil
}

func (p *Producer) send(ctx context.Context, publish Publish) {
	p.mu.Lock()
	if p.finished {
		p.mu.Unlock()
		return
	}
	id := len(p.sends) + 1
	p.sends = append(p.sends, history.Send{ID: id, Begin: p.recorder.Now(), Error: errUnanswered.Error()})
	p.mu.Unlock()

	label := p.prefix + strconv.Itoa(id) + "x"
	err := publish(ctx, []byte(label), []byte(label))

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.finished {
		return
	}
	send := &p.sends[id-1]
	send.End, send.Outcome, send.Error = p.recorder.Now(), classify(err), ""
	if err != nil {
		send.Error = err.Error()
	}
	close(p.progress)
	p.progress = make(chan struct{})
}

// Identify returns the number of one of this load's records.
func (p *Producer) Identify(key, value []byte) (id int, ours bool) {
	for _, part := range [][]byte{key, value} {
		if match := p.pattern.FindSubmatch(part); match != nil {
			id, err := strconv.Atoi(string(match[1]))
			return id, err == nil
		}
	}
	return 0, false
}

// AwaitMoreAcks returns once n sends that began after this call are acknowledged.
// One that began earlier may have been written before a fault, and would prove nothing.
func (p *Producer) AwaitMoreAcks(ctx context.Context, n int) error {
	if n < 1 {
		return fmt.Errorf("awaiting %d acknowledgements would show nothing; ask for at least 1", n)
	}
	p.mu.Lock()
	first := len(p.sends)
	p.mu.Unlock()
	for {
		p.mu.Lock()
		acknowledged := history.History{Sends: p.sends[first:]}.Count(history.Acknowledged)
		progress, finished := p.progress, p.finished
		p.mu.Unlock()
		switch {
		case acknowledged >= n:
			return nil
		case finished:
			return errors.New("the load has finished, so nothing more will be acknowledged")
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return fmt.Errorf("%d of %d more sends were acknowledged: %w", acknowledged, n, context.Cause(ctx))
		}
	}
}

// Sends returns the sends so far. One that is under way is unknown, and ends now.
func (p *Producer) Sends() []history.Send {
	p.mu.Lock()
	defer p.mu.Unlock()
	sends, now := slices.Clone(p.sends), p.recorder.Now()
	for i := range sends {
		if sends[i].End == 0 {
			sends[i].End = now
		}
	}
	return sends
}

// Finish begins no more sends, and waits until ctx ends for those under way. Then it
// cancels them, and abandons any that still does not return. It may be repeated.
func (p *Producer) Finish(ctx context.Context) {
	p.mu.Lock()
	finished := p.finished
	p.mu.Unlock()
	if finished {
		return
	}
	p.stopSending()
	select {
	case <-p.idle:
	case <-ctx.Done():
	}
	p.cancelSends()
	select {
	case <-p.idle:
	case <-time.After(cancelGrace):
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.finished {
		p.finished = true
		close(p.progress)
	}
}
