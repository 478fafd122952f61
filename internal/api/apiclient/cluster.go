package apiclient

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/cluster/timeline"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Cluster is a lease on a cluster. It is a control.View and a timeline.Source.
// A method that has no error to return ends Alive if it fails, and returns what was last known.
type Cluster struct {
	// Recorder follows the owner's timeline.
	Recorder *timeline.Recorder

	name    string
	grant   Grant
	started time.Time
	prober  *probe.Prober

	// held ends with the lease. alive also ends with the cluster, whose logs can then still be read.
	held, alive   context.Context
	release, fail context.CancelCauseFunc
	closeOnce     func()

	mu    sync.Mutex
	shape Shape
}

var instance = rand.Text()

// Attach waits for a lease on the cluster of a name, and tells log what for.
func Attach(ctx context.Context, name string, holder Holder, log io.Writer) (*Cluster, error) {
	holder.Process, holder.Instance = os.Getpid(), instance
	conn, unlink, err := open(ctx, name, Header{Method: string(Take)}, holder)
	if errors.Is(err, socket.ErrNotFound) {
		return nil, errmsg.New(err).Try("start it with: kraftchaos up --name " + name)
	} else if err != nil {
		return nil, err
	}
	grant, err := awaitGrant(ctx, conn, log)
	if !unlink() && err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	// Both processes read the same wall clock. It is used only once, as it may be set later.
	now := time.Now()
	c := &Cluster{name: name, grant: *grant, shape: grant.Shape, started: now.Add(-grant.Clock - now.Sub(grant.At))}
	c.held, c.release = context.WithCancelCause(context.Background())
	c.alive, c.fail = context.WithCancelCause(c.held)
	c.prober = probe.New(c.Dial)
	c.hold(conn)
	return c, nil
}

func awaitGrant(ctx context.Context, conn Conn, log io.Writer) (*Grant, error) {
	for last := ""; ; {
		notice, err := receive[Notice](ctx, conn)
		switch {
		case err != nil && ctx.Err() != nil && last != "":
			return nil, errmsg.New(context.Cause(ctx)).With("it was", last)
		case err != nil || notice.Grant != nil:
			return notice.Grant, err
		}
		if last = notice.Text; log != nil {
			_, _ = fmt.Fprintln(log, last)
		}
	}
}

// hold keeps the lease's connection, by whose end the owner also notices this process's death.
func (c *Cluster) hold(conn Conn) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for {
			_, err := receive[Notice](c.held, conn)
			if _, told := errors.AsType[*Error](err); !told {
				c.release(err)
				return
			}
			c.fail(err)
		}
	}()
	c.closeOnce = sync.OnceFunc(func() {
		c.release(control.ErrStopped)
		c.prober.Close()
		// The owner hangs up once it has taken note, so that the holder's next lease is not mistaken for a second one.
		_ = conn.SetDeadline(time.Now().Add(answerGrace))
		_ = conn.Encode(true)
		<-closed
		_ = conn.Close()
	})
}

// Close ends the lease. It may be repeated.
func (c *Cluster) Close() error {
	c.closeOnce()
	return nil
}

// get calls a method for one that cannot return an error.
func get[In, Out any](c *Cluster, method Method[In, Out], in In) (_ Out, ok bool) {
	ctx, cancel := await.Within(context.Background(), c.grant.Timeout)
	defer cancel()
	out, err := method.Call(ctx, c, in)
	if err != nil {
		c.fail(err)
	}
	return out, err == nil
}

// Dial implements control.View.
func (c *Cluster) Dial(ctx context.Context, at probe.Address) (net.Conn, error) {
	conn, _, err := Dial.stream(ctx, c.name, c.grant.Lease, at)
	if err != nil {
		return nil, err
	}
	return conn.Conn, nil
}

// Started is when the cluster's clock read 0.
func (c *Cluster) Started() time.Time { return c.started }

// Suffix ends the names of the topics and groups that the owner deletes after this lease.
func (c *Cluster) Suffix() string { return c.grant.Suffix }

// Note implements timeline.Source.
func (c *Cluster) Note(text string) { get(c, Note, text) }

// Since implements timeline.Source.
func (c *Cluster) Since(events, changes int) ([]history.Fault, []history.Event, []history.Change) {
	timeline, _ := get(c, Recorded, Counts{events, changes})
	return timeline.Faults, timeline.Events, timeline.Changes
}

// Timeline implements control.View.
func (c *Cluster) Timeline() *timeline.Recorder { return c.Recorder }
