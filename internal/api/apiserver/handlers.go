package apiserver

import (
	"context"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
)

type handler func(context.Context, *lease, apiclient.Conn)

type none = apiclient.None

// handlers are by the name of their method.
var handlers = func() map[string]handler {
	all := map[string]handler{string(apiclient.Watch): watch, string(apiclient.Dial): tunnel}
	handleCluster(all)
	handleEvidence(all)
	handleFaults(all)
	handleJobs(all)
	return all
}()

func on[In, Out any](all map[string]handler, method apiclient.Method[In, Out], do func(context.Context, *lease, In) (Out, error)) {
	all[string(method)] = func(ctx context.Context, l *lease, conn apiclient.Conn) {
		answer(ctx, conn, func(ctx context.Context, in In) (Out, error) { return do(ctx, l, in) })
	}
}

func handleCluster(all map[string]handler) {
	on(all, apiclient.Config, func(_ context.Context, l *lease, _ none) (harness.Config, error) { return configOf(l.cluster) })
	on(all, apiclient.State, func(ctx context.Context, l *lease, _ none) (harness.State, error) { return l.cluster.State(ctx) })
	on(all, apiclient.Describe, func(_ context.Context, l *lease, _ none) (apiclient.Shape, error) { return l.shape(), nil })
	on(all, apiclient.Impediments, func(_ context.Context, l *lease, _ none) (control.Impediments, error) {
		return control.Of(l.cluster).Impediments(), nil
	})
	on(all, apiclient.AwaitUsable, func(ctx context.Context, l *lease, _ none) (none, error) {
		return none{}, control.Of(l.cluster).AwaitUsable(ctx)
	})
	on(all, apiclient.Inspect, func(_ context.Context, l *lease, node int) (agent.Process, error) {
		return control.Of(l.cluster).Inspect(node)
	})
	on(all, apiclient.MakeDynamic, func(_ context.Context, l *lease, _ none) (none, error) {
		control.Of(l.cluster).MakeDynamic()
		return none{}, nil
	})
	on(all, apiclient.OwnTopic, func(_ context.Context, l *lease, name string) (none, error) {
		l.ownTopic(name)
		return none{}, nil
	})
}

func handleEvidence(all map[string]handler) {
	on(all, apiclient.Note, func(_ context.Context, l *lease, text string) (none, error) {
		l.cluster.Note(text)
		return none{}, nil
	})
	on(all, apiclient.Recorded, func(_ context.Context, l *lease, known apiclient.Counts) (apiclient.Timeline, error) {
		return l.timeline(known), nil
	})
	on(all, apiclient.Log, func(_ context.Context, l *lease, node int) (string, error) {
		_, err := control.Of(l.cluster).Log(node)
		return l.log(node), err
	})
	on(all, apiclient.Logs, func(_ context.Context, l *lease, _ none) (map[int]string, error) { return l.logs(), nil })
	on(all, apiclient.LogSince, func(_ context.Context, l *lease, from apiclient.LogPosition) (part apiclient.LogPart, _ error) {
		part.Text, part.Next = control.Of(l.cluster).LogSince(from.Node, from.Position)
		return part, nil
	})
	on(all, apiclient.Trace, func(_ context.Context, l *lease, since time.Duration) (wire.Trace, error) {
		return l.cluster.Trace(since), nil
	})
}

func handleFaults(all map[string]handler) {
	on(all, apiclient.Inject, func(ctx context.Context, l *lease, spelling string) (apiclient.FaultStatus, error) {
		return l.inject(ctx, spelling)
	})
	on(all, apiclient.Status, func(_ context.Context, l *lease, fault int) (apiclient.FaultStatus, error) {
		return l.status(fault), nil
	})
	on(all, apiclient.AwaitHits, func(ctx context.Context, l *lease, hits apiclient.Hits) (none, error) {
		return none{}, l.fault(hits.Fault).AwaitHits(ctx, hits.Count)
	})
	on(all, apiclient.Heal, func(ctx context.Context, l *lease, fault int) (apiclient.FaultStatus, error) {
		err := l.fault(fault).Heal(ctx)
		return l.status(fault), err
	})
	on(all, apiclient.CheckTraffic, func(_ context.Context, l *lease, fault int) (none, error) {
		return none{}, l.fault(fault).CheckTraffic()
	})
}
