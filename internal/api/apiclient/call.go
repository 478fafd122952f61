// Package apiclient drives a cluster that another process runs. It holds the protocol and its client; package lender serves it.
//
// Each call has a connection of its own, so closing that cancels the call, and a stream needs no multiplexing.
package apiclient

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/await"
)

// Purpose names this protocol on a control socket.
const Purpose = "lease/1"

// Header opens each call. Its argument follows, and a Reply answers.
type Header struct {
	Method string
	// Lease is 0 for a method that needs none.
	Lease    int
	Deadline time.Time
}

// Reply is a call's outcome, or one message of a stream.
type Reply[Out any] struct {
	Value Out
	Err   *Error
}

// None is the argument or the result of a method that has none. gob refuses a struct with no fields.
type None struct{ Unused bool }

// Method is the name of a call, with its types.
type Method[In, Out any] string

// Conn carries one call.
type Conn struct {
	net.Conn
	*gob.Encoder
	*gob.Decoder
}

// NewConn wraps either end of a connection.
func NewConn(conn net.Conn) Conn { return Conn{conn, gob.NewEncoder(conn), gob.NewDecoder(conn)} }

// answerGrace lets the owner report a missed deadline itself, since it knows what it last saw.
const answerGrace = 5 * time.Second

// open sends a call. Until unlink, the end of ctx closes its connection.
func open[In any](ctx context.Context, name string, header Header, in In) (_ Conn, unlink func() bool, _ error) {
	raw, err := socket.Dial(ctx, name, Purpose)
	if err != nil {
		return Conn{}, nil, err
	}
	conn := NewConn(raw)
	header.Deadline, _ = ctx.Deadline()
	unlink = context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			_ = conn.SetDeadline(time.Now().Add(answerGrace))
		} else {
			_ = conn.Close()
		}
	})
	if err = conn.Encode(header); err == nil {
		err = conn.Encode(in)
	}
	if err != nil {
		unlink()
		return Conn{}, nil, errors.Join(broken(ctx, err), conn.Close())
	}
	return conn, unlink, nil
}

var errOwnerGone = errors.New("the process that runs the cluster has ended, or no longer answers")

// broken explains the failure of a connection.
func broken(ctx context.Context, err error) error {
	return cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %w", errOwnerGone, err))
}

func receive[Out any](ctx context.Context, conn Conn) (Out, error) {
	var reply Reply[Out]
	if err := conn.Decode(&reply); err != nil {
		return reply.Value, broken(ctx, err)
	}
	return reply.Value, reply.Err.orNil()
}

// stream makes a call whose connection stays open after its first reply.
func (m Method[In, Out]) stream(ctx context.Context, name string, lease int, in In) (conn Conn, out Out, err error) {
	conn, unlink, err := open(ctx, name, Header{Method: string(m), Lease: lease}, in)
	if err != nil {
		if lease != 0 && !errors.Is(err, errOwnerGone) {
			err = broken(ctx, err)
		}
		return conn, out, err
	}
	out, err = receive[Out](ctx, conn)
	if !unlink() && err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
	}
	return conn, out, err
}

// Ask calls a method that needs no lease.
func (m Method[In, Out]) Ask(ctx context.Context, name string, in In) (Out, error) {
	return m.Call(ctx, &Cluster{name: name, held: ctx}, in)
}

// Call calls a method under a lease.
func (m Method[In, Out]) Call(ctx context.Context, c *Cluster, in In) (Out, error) {
	ctx, cancel := await.Either(ctx, c.held)
	defer cancel()
	conn, out, err := m.stream(ctx, c.name, c.grant.Lease, in)
	if err == nil {
		_ = conn.Close()
	}
	return out, err
}
