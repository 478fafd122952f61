package apiclient

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/cluster/timeline"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Lease is a cluster that another process runs. It implements control.View and timeline.Source.
// When a method that returns no error fails, it cancels Alive and returns the last known value.
type Lease struct {
	*Client
	grant    api.Grant
	timeline *timeline.Recorder
	prober   *probe.Prober

	// held ends with the lease. alive also ends when the cluster fails, after which its logs can still be read.
	held, alive   context.Context
	release, fail context.CancelCauseFunc
	closeOnce     func()
	lastMembers   latest[api.Members]
}

// latest keeps the last value that the server sent, which stays readable after the lease ends.
type latest[T any] struct{ atomic.Pointer[T] }

// update stores a value if ok, and returns the latest one.
func (l *latest[T]) update(value T, ok bool) T {
	if ok {
		l.Store(&value)
	}
	return *l.Load()
}

var instance = rand.Text()

// Acquire waits for a lease on the named cluster. ctx bounds only the wait.
// log, which may be nil, receives the progress of the wait and then the cluster's timeline.
func Acquire(ctx context.Context, name string, holder api.Holder, log io.Writer) (*Lease, error) {
	client, err := Connect(ctx, name)
	if errors.Is(err, socket.ErrNotFound) {
		return nil, errmsg.New(err).Try("start it with: kraftchaos up --name " + name)
	} else if err != nil {
		return nil, err
	}
	// The server ends the lease when this request's connection closes, which covers the death of this process.
	streaming, hangUp := context.WithCancelCause(context.Background())
	unlink := context.AfterFunc(ctx, func() { hangUp(context.Cause(ctx)) })
	holder.Process, holder.Instance = os.Getpid(), instance
	body, _, err := send(streaming, client, api.CreateLease, http.Header{}, holder)
	events, grant := json.NewDecoder(body), api.Grant{}
	if err == nil {
		grant, err = awaitGrant(streaming, events, log)
	}
	if !unlink() && err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		hangUp(nil)
		client.Close()
		return nil, err
	}

	l := &Lease{Client: client, grant: grant}
	l.lastMembers.Store(&grant.Members)
	l.held, l.release = context.WithCancelCause(context.Background())
	l.alive, l.fail = context.WithCancelCause(l.held)
	l.prober = probe.New(l.Dial)
	// The wall clock is used only this once to align the two processes, because it may be adjusted later.
	now := time.Now()
	l.timeline = timeline.Follow(l, now.Add(-grant.Clock-now.Sub(grant.At)), log)
	go l.follow(events)
	l.closeOnce = sync.OnceFunc(func() {
		l.release(control.ErrStopped)
		l.prober.Close()
		// Hanging up would end the lease too, but this holder's next request might arrive first and be refused.
		ctx, cancel := await.Within(context.Background(), grace)
		defer cancel()
		_, _ = Call(ctx, client, api.DeleteLease, api.None{}, grant.Lease)
		hangUp(nil)
		client.Close()
	})
	return l, nil
}

func awaitGrant(ctx context.Context, events *json.Decoder, log io.Writer) (api.Grant, error) {
	for progress := ""; ; {
		var event api.LeaseEvent
		switch err := events.Decode(&event); {
		case err != nil:
			return api.Grant{}, errmsg.New(disconnected(ctx, err)).With("it was", progress)
		case event.Error != nil:
			return api.Grant{}, event.Error
		case event.Grant != nil:
			return *event.Grant, nil
		}
		if progress = event.Progress; log != nil {
			_, _ = fmt.Fprintln(log, progress)
		}
	}
}

// follow reads the events after the grant, to notice when the cluster fails or the server goes away.
func (l *Lease) follow(events *json.Decoder) {
	for {
		var event api.LeaseEvent
		if err := events.Decode(&event); err != nil {
			l.release(disconnected(l.held, err))
			return
		}
		if event.Error != nil {
			l.fail(event.Error)
		}
	}
}

// Close ends the lease. It may be called more than once.
func (l *Lease) Close() error {
	l.closeOnce()
	return nil
}

// CallLease is Call for a route under a lease. It fills in the first parameter, and gives up when the lease ends.
func CallLease[In, Out any](ctx context.Context, l *Lease, route api.Route[In, Out], in In, params ...int64) (Out, error) {
	ctx, cancel := await.Either(ctx, l.held)
	defer cancel()
	return Call(ctx, l.Client, route, in, append([]int64{l.grant.Lease}, params...)...)
}

// callBounded is CallLease for methods that have no context.
func callBounded[In, Out any](l *Lease, route api.Route[In, Out], in In, params ...int64) (Out, error) {
	ctx, cancel := await.Within(context.Background(), l.grant.Timeout)
	defer cancel()
	return CallLease(ctx, l, route, in, params...)
}

// callOrFail is callBounded for methods that cannot return an error. It cancels Alive instead.
func callOrFail[In, Out any](l *Lease, route api.Route[In, Out], in In, params ...int64) (_ Out, ok bool) {
	out, err := callBounded(l, route, in, params...)
	if err != nil {
		l.fail(err)
	}
	return out, err == nil
}
