// Package apiserver lends a cluster to the tests of any process, and restores it after each.
package apiserver

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/session"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Lender serves the protocol of package remote.
type Lender struct {
	turns turns
	// start is nil for a cluster that somebody else started, and that therefore is never replaced or emptied.
	start func(context.Context) (*harness.Cluster, error)

	// tending is held while the cluster is started, checked or restored. It guards the fields below.
	tending sync.Mutex
	users   int
	// original describes the cluster as it was started.
	original string
	// retired is why the last cluster was stopped, and failed why none could be started.
	retired, failed error
	// untidied are the ended leases of somebody else's cluster whose things are yet to be deleted.
	untidied []*lease

	cluster   atomic.Pointer[harness.Cluster]
	lastLease atomic.Int64
	leases    sync.Map // of *lease, by number
}

// Lend lets tests attach to a cluster that the caller runs, until the server is closed.
func Lend(server *socket.Server, cluster *harness.Cluster) {
	l := &Lender{}
	l.cluster.Store(cluster)
	server.Handle(apiclient.Purpose, l.serve)
}

// Keep claims a name, and starts a cluster when it is first leased. After stop nothing is left.
func Keep(name string, config harness.Config) (stop func() error, err error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	// No name of a shared cluster comes again, so nothing else would remove that of a killed test. Claim reports a bad folder.
	_, _ = socket.Sweep(context.Background())
	server, err := socket.Claim(context.Background(), name)
	if err != nil {
		return nil, err
	}
	l := &Lender{start: func(ctx context.Context) (*harness.Cluster, error) {
		cluster, err := harness.Start(ctx, config)
		if page, _ := session.KeepFailedStart(config, session.Options{Name: name}, err); page != "" {
			err = errmsg.New(err).With("evidence", page)
		}
		return cluster, err
	}}
	server.Handle(apiclient.Purpose, l.serve)
	return sync.OnceValue(func() error {
		server.Close()
		if cluster := l.cluster.Load(); cluster != nil {
			return cluster.Stop()
		}
		return nil
	}), nil
}

// take serves one lease from its request to the restored cluster. serving outlasts its holder.
func (l *Lender) take(serving context.Context, conn apiclient.Conn) {
	var holder apiclient.Holder
	if conn.Decode(&holder) != nil {
		return
	}
	send := func(notice apiclient.Notice, err error) { reply(conn, notice, err) }
	tell := func(text string) { send(apiclient.Notice{Text: text}, nil) }
	own, err := l.turns.enter(holder)
	if err != nil {
		send(apiclient.Notice{}, err)
		return
	}
	defer l.turns.leave(own)
	held, end := context.WithCancel(serving)
	defer end()
	go func() {
		_ = conn.Decode(new(bool))
		l.turns.markOver(own)
		end()
		_ = conn.Close()
	}()

	var cluster *harness.Cluster
	if err = l.turns.await(held, own, tell); err == nil {
		cluster, err = l.prepare(serving, tell)
	}
	if err != nil {
		l.turns.markOver(own)
		send(apiclient.Notice{}, err)
		return
	}
	granted := newLease(held, int(l.lastLease.Add(1)), cluster, holder)
	l.leases.Store(granted.number, granted)
	send(apiclient.Notice{Grant: granted.grant()}, nil)
	select {
	case <-held.Done():
	case <-cluster.Context().Done():
		send(apiclient.Notice{}, endOf(cluster))
		<-held.Done()
	}
	l.leases.Delete(granted.number)
	granted.awaitCalls()
	l.restore(serving, granted)
}

// endOf keeps a holder from taking the owner's Stop for its own.
func endOf(cluster *harness.Cluster) error {
	cause := context.Cause(cluster.Context())
	if errors.Is(cause, harness.ErrStopped) {
		return errors.New("the cluster's owner stopped it during the lease")
	}
	return cause
}
