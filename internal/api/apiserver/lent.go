package apiserver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

var errOwnersFault = errors.New("no test injected it")

// ownersFault names a fault in force. Between leases only the cluster's owner can have injected it.
func ownersFault(cluster *harness.Cluster) error {
	for _, fault := range control.ViewOf(cluster).Timeline().Faults() {
		if fault.End == 0 {
			return errmsg.New(fmt.Errorf("%q is in force, and %w", fault.Spelling, errOwnersFault)).Try("kraftchaos heal")
		}
	}
	return nil
}

// unlessStruck does work that needs a calm cluster. It gives way to a fault of the owner's, which may last any time, and returns it.
func unlessStruck(ctx context.Context, cluster *harness.Cluster, work func(context.Context) error) error {
	if err := ownersFault(cluster); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		cancel(await.For(ctx, "a fault of the owner's", func(context.Context) error {
			if err := ownersFault(cluster); err != nil {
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

// tidyLent deletes what ended leases left. It fails only if a fault of the owner's puts that off.
func (l *Lender) tidyLent(ctx context.Context, cluster *harness.Cluster) error {
	if len(l.untidied) == 0 {
		return nil
	}
	err := unlessStruck(ctx, cluster, func(ctx context.Context) error {
		state, err := awaitHealth(ctx, cluster)
		if err != nil {
			return err
		}
		return tidy(ctx, cluster, state, func(name string) bool {
			return slices.ContainsFunc(l.untidied, func(ended *lease) bool { return ended.owns(name) })
		})
	})
	if errors.Is(err, errOwnersFault) {
		return err
	}
	l.untidied = nil
	noteUnrestored(ctx, cluster, err)
	return nil
}

func noteUnrestored(ctx context.Context, cluster *harness.Cluster, err error) {
	if err != nil && ctx.Err() == nil {
		cluster.Note(fmt.Sprintf("not restored after a lease: %v", err))
	}
}
