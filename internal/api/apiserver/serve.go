package apiserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

func (l *Lender) serve(ctx context.Context, raw net.Conn) {
	conn := apiclient.NewConn(raw)
	var header apiclient.Header
	if conn.Decode(&header) != nil {
		return
	}
	switch {
	case header.Method == string(apiclient.Take):
		l.take(ctx, conn)
		return
	case header.Method == apiclient.Config && header.Lease == 0:
		answer(ctx, conn, func(context.Context, apiclient.None) (harness.Config, error) { return configOf(l.cluster.Load()) })
		return
	}
	found, _ := l.leases.Load(header.Lease)
	held, known := found.(*lease)
	if known {
		held.calls.RLock()
		defer held.calls.RUnlock()
	}
	switch handle := handlers[header.Method]; {
	case !known || held.held.Err() != nil:
		refuse(conn, errors.New("the lease has ended"))
	case handle == nil:
		refuse(conn, fmt.Errorf("the cluster's owner does not know %q; use one version of kraftchaos for both", header.Method))
	default:
		ctx = held.held
		if !header.Deadline.IsZero() {
			var cancel context.CancelFunc
			ctx, cancel = await.Within(ctx, time.Until(header.Deadline).Round(time.Millisecond))
			defer cancel()
		}
		handle(ctx, held, conn)
	}
}

func reply[Out any](conn apiclient.Conn, out Out, err error) {
	_ = conn.Encode(apiclient.Reply[Out]{Value: out, Err: apiclient.ErrorOf(err)}) // A caller that has gone needs none.
}

// refuse answers a call of any type, since gob leaves out the fields that are missing.
func refuse(conn apiclient.Conn, err error) {
	if conn.DecodeValue(reflect.Value{}) == nil {
		_ = conn.Encode(struct{ Err *apiclient.Error }{apiclient.ErrorOf(err)})
	}
}

// answer serves a call, which its caller cancels by hanging up.
func answer[In, Out any](ctx context.Context, conn apiclient.Conn, do func(context.Context, In) (Out, error)) {
	var in In
	if conn.Decode(&in) != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
	}()
	out, err := do(ctx, in)
	reply(conn, out, err)
}

func configOf(cluster *harness.Cluster) (harness.Config, error) {
	if cluster == nil {
		return harness.Config{}, errors.New("its cluster is not running")
	}
	config := cluster.Config()
	config.Log, config.Progress = nil, nil
	return config, nil
}

// tunnel relays a connection to a node until either end, or the lease, is done with it.
func tunnel(ctx context.Context, l *lease, conn apiclient.Conn) {
	var at probe.Address
	if conn.Decode(&at) != nil {
		return
	}
	node, err := control.Of(l.cluster).Dial(ctx, at)
	if reply(conn, apiclient.None{}, err); err != nil {
		return
	}
	defer node.Close()
	defer context.AfterFunc(l.held, func() { _, _ = node.Close(), conn.Close() })()
	go func() {
		_, _ = io.Copy(node, conn.Conn)
		_ = node.Close()
	}()
	_, _ = io.Copy(conn.Conn, node)
}
