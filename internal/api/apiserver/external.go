package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/session/reuse"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// ServeLeases lets tests lease a cluster that the caller started. The server never replaces that cluster,
// and deletes only what the leases created.
func (s *Server) ServeLeases(cluster *harness.Cluster) {
	s.serveLeases(&external{cluster: cluster})
}

// external provides a cluster whose owner also uses it, and may inject faults at any time.
type external struct {
	cluster *harness.Cluster

	// mu is held while the cluster is checked or restored.
	mu sync.Mutex
	// pending are the ended leases that still need cleaning up.
	pending []*lease
}

func (p *external) current() *harness.Cluster { return p.cluster }

func (p *external) acquire(ctx context.Context, _ func(string)) (*harness.Cluster, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.cleanUp(ctx); err != nil {
		return nil, err
	}
	return p.cluster, p.cancelOnFault(ctx, func(ctx context.Context) error { return checkHealth(ctx, p.cluster) })
}

func (p *external) restore(ctx context.Context, ended *lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending = append(p.pending, ended)
	_ = p.cleanUp(ctx) // The next lease tries again, and reports the error.
}

// cleanUp heals the faults of the pending leases and deletes what they own. A failed deletion is only noted on the
// timeline, unless the owner's fault caused it.
func (p *external) cleanUp(ctx context.Context) error {
	if len(p.pending) == 0 {
		return nil
	}
	for _, ended := range p.pending {
		if err := ended.healAll(ctx); err != nil {
			return fmt.Errorf("heal the faults of an earlier lease: %w", err)
		}
	}
	err := p.cancelOnFault(ctx, func(ctx context.Context) error {
		return reuse.Delete(ctx, p.cluster, func(name string) bool {
			return slices.ContainsFunc(p.pending, func(ended *lease) bool { return ended.owns(name) })
		})
	})
	if errors.Is(err, errOwnersFault) {
		return err
	}
	if p.pending = nil; err != nil && ctx.Err() == nil {
		p.cluster.Note(fmt.Sprintf("not restored after a lease: %v", err))
	}
	return nil
}

var errOwnersFault = errors.New("no test injected it")

// ownersFault returns an error if a fault is in force. Between leases, only the owner can have injected it.
func (p *external) ownersFault() error {
	for _, fault := range control.Of(p.cluster).Timeline().Faults() {
		if fault.End == 0 {
			return errmsg.New(fmt.Errorf("%q is in force, and %w", fault.Spelling, errOwnersFault)).Try("kraftchaos heal")
		}
	}
	return nil
}

// cancelOnFault runs work that needs a healthy cluster. The owner's fault may last indefinitely, so it cancels the work at once.
func (p *external) cancelOnFault(ctx context.Context, work func(context.Context) error) error {
	if err := p.ownersFault(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		cancel(await.For(ctx, "a fault from the cluster's owner", func(context.Context) error {
			if err := p.ownersFault(); err != nil {
				return await.Final(err)
			}
			return errors.New("none is in force")
		}))
	}()
	err := work(ctx)
	if cause := context.Cause(ctx); errors.Is(cause, errOwnersFault) {
		return cause
	}
	return err
}
