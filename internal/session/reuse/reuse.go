// Package reuse resets a cluster between tests or scenarios, which is much faster than starting another.
package reuse

import (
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

// Baseline records what neither healing nor deleting restores: a cluster's nodes, voters, versions, features and broker settings.
type Baseline string

// Start starts a cluster and records its baseline.
func Start(ctx context.Context, config harness.Config) (*harness.Cluster, Baseline, error) {
	cluster, err := harness.Start(ctx, config)
	if err != nil {
		return nil, "", err
	}
	var baseline Baseline
	c, err := awaitHealth(ctx, cluster)
	if err == nil {
		baseline, err = c.baseline(ctx)
	}
	if err != nil {
		return nil, "", errors.Join(err, cluster.Stop())
	}
	return cluster, baseline, nil
}

// Reset waits for full health, deletes all topics, groups and ACLs, and drops the recorded logs, traffic and timeline.
// It fails if the cluster no longer matches its baseline. Kafka refuses to delete a group that still has a member,
// which groupsRemain reports.
func Reset(ctx context.Context, cluster *harness.Cluster, original Baseline) (groupsRemain bool, err error) {
	if err := control.Of(cluster).EndSessions(ctx); err != nil {
		return false, err
	}
	c, err := awaitHealth(ctx, cluster)
	if err != nil {
		return false, err
	}
	var steps errgroup.Group
	steps.Go(func() (err error) {
		groupsRemain, err = c.delete(ctx, func(string) bool { return true })
		return err
	})
	steps.Go(func() error {
		now, err := c.baseline(ctx)
		if err == nil && now != original {
			return errors.New("its nodes, voters, features or settings had changed permanently")
		}
		return err
	})
	if err := steps.Wait(); err != nil {
		return false, err
	}
	// Each test has saved its own evidence by now.
	control.Of(cluster).TrimRecords()
	c.nodes.Timeline().Trim()
	return groupsRemain, nil
}

// Delete waits for full health, and deletes the topics, groups and ACLs whose names match. Groups with members remain.
func Delete(ctx context.Context, cluster *harness.Cluster, matches func(name string) bool) error {
	c, err := awaitHealth(ctx, cluster)
	if err == nil {
		_, err = c.delete(ctx, matches)
	}
	return err
}

// healthy is a cluster, with a state in which it was healthy.
type healthy struct {
	*harness.Cluster
	nodes control.View
	state harness.State
}

func awaitHealth(ctx context.Context, cluster *harness.Cluster) (healthy, error) {
	c := healthy{Cluster: cluster, nodes: control.ViewOf(cluster)}
	err := cluster.Await(ctx, "full health", func(state harness.State) error {
		c.state = state
		return state.Health()
	})
	return c, err
}

func (c healthy) baseline(ctx context.Context) (Baseline, error) {
	features, err := c.Features(ctx)
	if err != nil {
		return "", err
	}
	facts := []string{fmt.Sprint(c.nodes.Topology(), features, c.state.Quorum.Voters)}
	for _, node := range c.state.Nodes {
		if facts = append(facts, node.Kafka); !node.Broker {
			continue
		}
		response, err := probe.Ask[*kmsg.DescribeConfigsResponse](ctx, c.nodes.Prober(), probe.Broker(node.ID), &kmsg.DescribeConfigsRequest{
			Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(node.ID)}},
		})
		if err != nil {
			return "", err
		}
		for _, s := range response.Resources[0].Configs {
			if s.Value != nil && (s.Source == kmsg.ConfigSourceDynamicBrokerConfig || s.Source == kmsg.ConfigSourceDynamicDefaultBrokerConfig) {
				facts = append(facts, fmt.Sprintf("%d %s=%s", node.ID, s.Name, *s.Value))
			}
		}
	}
	slices.Sort(facts)
	return Baseline(strings.Join(facts, "\n")), nil
}
