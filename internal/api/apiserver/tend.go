package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

// prepare returns a healthy cluster, and counts one more user of it.
func (l *Lender) prepare(ctx context.Context, tell func(string)) (*harness.Cluster, error) {
	l.tending.Lock()
	defer l.tending.Unlock()
	cluster := l.cluster.Load()
	if cluster != nil {
		if err := l.verify(ctx, cluster); err != nil && l.start == nil {
			return nil, err
		} else if err != nil {
			l.retire(cluster, err)
			cluster = nil
		}
	}
	if cluster == nil {
		if cluster = l.replace(ctx, tell); cluster == nil {
			return nil, l.failed
		}
	}
	l.users++
	return cluster, nil
}

func (l *Lender) verify(ctx context.Context, cluster *harness.Cluster) error {
	err := unlessStruck(ctx, cluster, func(ctx context.Context) error {
		if err := cluster.AwaitHealthy(ctx); err != nil {
			return fmt.Errorf("the cluster is not healthy: %w", err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return l.tidyLent(ctx, cluster)
}

// replace tries only until the first failure, which every later test would otherwise sit out again.
func (l *Lender) replace(ctx context.Context, tell func(string)) (cluster *harness.Cluster) {
	if l.failed != nil {
		return nil
	}
	if l.retired != nil {
		tell(fmt.Sprintf("replacing the shared cluster: %v", l.retired))
	}
	if cluster, l.failed = l.start(ctx); l.failed != nil {
		return nil
	}
	l.cluster.Store(cluster)
	var state harness.State
	if state, l.failed = awaitHealth(ctx, cluster); l.failed == nil {
		l.original, l.failed = describe(ctx, cluster, state)
	}
	if l.failed != nil {
		l.retire(cluster, l.failed)
		return nil
	}
	config := cluster.Config()
	tell(fmt.Sprintf("started a shared cluster of Kafka %s on the %s runtime", config.Kafka, config.Runtime))
	return cluster
}

func (l *Lender) retire(cluster *harness.Cluster, why error) {
	l.retired = errors.Join(why, cluster.Stop())
	l.cluster.Store(nil)
	l.users = 0
}

// restore undoes what a lease did. If that fails, the cluster is replaced or its next lease is refused.
func (l *Lender) restore(ctx context.Context, ended *lease) {
	l.tending.Lock()
	defer l.tending.Unlock()
	cluster := ended.cluster
	if cluster != l.cluster.Load() {
		return
	}
	l.users--
	err := ended.healAll(ctx)
	switch {
	case l.start == nil && err == nil:
		l.untidied = append(l.untidied, ended)
		_ = l.tidyLent(ctx, cluster) // The next lease tries again.
	case l.start == nil:
		noteUnrestored(ctx, cluster, err)
	default:
		if err == nil {
			err = l.tidyOwned(ctx, ended)
		}
		if err != nil && ctx.Err() == nil {
			l.retire(cluster, fmt.Errorf("after %s, %w", cmp.Or(ended.holder.Name, "the last lease"), err))
		}
	}
}

// tidyOwned deletes a lease's own things, and after the last of those that shared the cluster, everything.
func (l *Lender) tidyOwned(ctx context.Context, ended *lease) error {
	cluster := ended.cluster
	state, err := awaitHealth(ctx, cluster)
	if err != nil {
		return err
	}
	if l.users > 0 {
		return tidy(ctx, cluster, state, ended.owns)
	}
	// The next test waits for both.
	var restoring errgroup.Group
	restoring.Go(func() error { return tidy(ctx, cluster, state, func(string) bool { return true }) })
	restoring.Go(func() error { return l.checkUnchanged(ctx, cluster, state) })
	if err := restoring.Wait(); err != nil {
		return err
	}
	// Each test has kept its own evidence.
	control.Of(cluster).TrimRecords()
	control.ViewOf(cluster).Timeline().Trim()
	return nil
}

func (l *Lender) checkUnchanged(ctx context.Context, cluster *harness.Cluster, state harness.State) error {
	now, err := describe(ctx, cluster, state)
	if err == nil && now != l.original {
		return errors.New("its nodes, voters, features or settings had changed for good")
	}
	return err
}

// describe spells out what no heal changes back.
func describe(ctx context.Context, cluster *harness.Cluster, state harness.State) (string, error) {
	features, err := cluster.Features(ctx)
	if err != nil {
		return "", err
	}
	view := control.ViewOf(cluster)
	facts := []string{fmt.Sprint(view.Topology(), features, state.Quorum.Voters)}
	for _, node := range state.Nodes {
		if facts = append(facts, node.Kafka); !node.Broker {
			continue
		}
		response, err := probe.Ask[*kmsg.DescribeConfigsResponse](ctx, view.Prober(), probe.Broker(node.ID), &kmsg.DescribeConfigsRequest{
			Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(node.ID)}},
		})
		if err != nil {
			return "", err
		}
		for _, c := range response.Resources[0].Configs {
			if c.Value != nil && (c.Source == kmsg.ConfigSourceDynamicBrokerConfig || c.Source == kmsg.ConfigSourceDynamicDefaultBrokerConfig) {
				facts = append(facts, fmt.Sprintf("%d %s=%s", node.ID, c.Name, *c.Value))
			}
		}
	}
	slices.Sort(facts)
	return strings.Join(facts, "\n"), nil
}

func awaitHealth(ctx context.Context, cluster *harness.Cluster) (healthy harness.State, err error) {
	err = cluster.Await(ctx, "full health", func(state harness.State) error {
		healthy = state
		return state.Health()
	})
	return healthy, err
}
