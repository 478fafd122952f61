package lender

import (
	"context"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/agent"
	"github.com/kraftchaos/kraftchaos/internal/control"
	"github.com/kraftchaos/kraftchaos/internal/remote"
)

type handler func(context.Context, *lease, remote.Conn)

type none = remote.None

// handlers are by the name of their method.
var handlers = func() map[string]handler {
	all := map[string]handler{string(remote.Watch): watch, string(remote.Dial): tunnel}
	handleCluster(all)
	handleEvidence(all)
	handleFaults(all)
	handleJobs(all)
	return all
}()

func on[In, Out any](all map[string]handler, method remote.Method[In, Out], do func(context.Context, *lease, In) (Out, error)) {
	all[string(method)] = func(ctx context.Context, l *lease, conn remote.Conn) {
		answer(ctx, conn, func(ctx context.Context, in In) (Out, error) { return do(ctx, l, in) })
	}
}

func handleCluster(all map[string]handler) {
	on(all, remote.Config, func(_ context.Context, l *lease, _ none) (harness.Config, error) { return configOf(l.cluster) })
	on(all, remote.State, func(ctx context.Context, l *lease, _ none) (harness.State, error) { return l.cluster.State(ctx) })
	on(all, remote.Describe, func(_ context.Context, l *lease, _ none) (remote.Shape, error) { return l.shape(), nil })
	on(all, remote.Impediments, func(_ context.Context, l *lease, _ none) (control.Impediments, error) {
		return control.Of(l.cluster).Impediments(), nil
	})
	on(all, remote.AwaitUsable, func(ctx context.Context, l *lease, _ none) (none, error) {
		return none{}, control.Of(l.cluster).AwaitUsable(ctx)
	})
	on(all, remote.Inspect, func(_ context.Context, l *lease, node int) (agent.Process, error) {
		return control.Of(l.cluster).Inspect(node)
	})
	on(all, remote.MakeDynamic, func(_ context.Context, l *lease, _ none) (none, error) {
		control.Of(l.cluster).MakeDynamic()
		return none{}, nil
	})
	on(all, remote.OwnTopic, func(_ context.Context, l *lease, name string) (none, error) {
		l.ownTopic(name)
		return none{}, nil
	})
}

func handleEvidence(all map[string]handler) {
	on(all, remote.Note, func(_ context.Context, l *lease, text string) (none, error) {
		l.cluster.Note(text)
		return none{}, nil
	})
	on(all, remote.Recorded, func(_ context.Context, l *lease, known remote.Counts) (remote.Timeline, error) {
		return l.timeline(known), nil
	})
	on(all, remote.Log, func(_ context.Context, l *lease, node int) (string, error) {
		_, err := control.Of(l.cluster).Log(node)
		return l.log(node), err
	})
	on(all, remote.Logs, func(_ context.Context, l *lease, _ none) (map[int]string, error) { return l.logs(), nil })
	on(all, remote.LogSince, func(_ context.Context, l *lease, from remote.LogPosition) (part remote.LogPart, _ error) {
		part.Text, part.Next = control.Of(l.cluster).LogSince(from.Node, from.Position)
		return part, nil
	})
	on(all, remote.Trace, func(_ context.Context, l *lease, since time.Duration) (wire.Trace, error) {
		return l.cluster.Trace(since), nil
	})
}

func handleFaults(all map[string]handler) {
	on(all, remote.Inject, func(ctx context.Context, l *lease, spelling string) (remote.FaultStatus, error) {
		return l.inject(ctx, spelling)
	})
	on(all, remote.Status, func(_ context.Context, l *lease, fault int) (remote.FaultStatus, error) { return l.status(fault), nil })
	on(all, remote.AwaitHits, func(ctx context.Context, l *lease, hits remote.Hits) (none, error) {
		return none{}, l.fault(hits.Fault).AwaitHits(ctx, hits.Count)
	})
	on(all, remote.Heal, func(ctx context.Context, l *lease, fault int) (remote.FaultStatus, error) {
		err := l.fault(fault).Heal(ctx)
		return l.status(fault), err
	})
	on(all, remote.CheckTraffic, func(_ context.Context, l *lease, fault int) (none, error) {
		return none{}, l.fault(fault).CheckTraffic()
	})
}
