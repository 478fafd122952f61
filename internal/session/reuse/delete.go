package reuse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

// delete deletes the matching topics and groups, and the ACLs on matching names.
func (c healthy) delete(ctx context.Context, matches func(name string) bool) (groupsRemain bool, err error) {
	var deleting errgroup.Group
	deleting.Go(func() error { return c.deleteTopics(ctx, matches) })
	brokers := c.state.Serving()
	refused := make([]bool, len(brokers))
	for i, broker := range brokers {
		deleting.Go(func() (err error) {
			refused[i], err = c.deleteGroups(ctx, broker.ID, matches)
			return err
		})
	}
	if c.Config().Security.ACLs {
		deleting.Go(func() error { return c.deleteACLs(ctx, matches) })
	}
	err = deleting.Wait()
	return slices.Contains(refused, true), err
}

func (c healthy) deleteTopics(ctx context.Context, matches func(string) bool) error {
	request, ids := kmsg.NewPtrDeleteTopicsRequest(), map[[16]byte]bool{}
	for _, p := range c.state.Partitions {
		if !ids[p.TopicID] && !slices.Contains(internalTopics, p.Topic) && matches(p.Topic) {
			ids[p.TopicID], request.Topics = true, append(request.Topics, kmsg.DeleteTopicsRequestTopic{TopicID: p.TopicID})
		}
	}
	if len(ids) == 0 {
		return nil
	}
	err := control.Administer(ctx, c.nodes, request, func(response *kmsg.DeleteTopicsResponse) error {
		for _, topic := range response.Topics {
			if err := probe.ResponseError(topic.ErrorCode, topic.ErrorMessage); err != nil && !errors.Is(err, kerr.UnknownTopicID) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("delete its topics: %w", err)
	}
	return c.Await(ctx, "every broker to forget the deleted topics", func(state harness.State) error {
		for _, node := range state.Nodes {
			if i := slices.IndexFunc(node.Partitions, func(p harness.Partition) bool { return ids[p.TopicID] }); i >= 0 {
				return fmt.Errorf("node %d knows %s", node.ID, node.Partitions[i].Topic)
			}
		}
		return nil
	})
}

var internalTopics = []string{"__consumer_offsets", "__transaction_state", "__share_group_state"}

// deleteGroups reports whether Kafka refused to delete a group. The offsets of such a group are deleted with their topics.
func (c healthy) deleteGroups(ctx context.Context, broker int, matches func(string) bool) (refused bool, err error) {
	listed, err := probe.Ask[*kmsg.ListGroupsResponse](ctx, c.nodes.Prober(), probe.Broker(broker), kmsg.NewPtrListGroupsRequest())
	if err != nil {
		return false, err
	}
	request := kmsg.NewPtrDeleteGroupsRequest()
	for _, group := range listed.Groups {
		if matches(group.Group) {
			request.Groups = append(request.Groups, group.Group)
		}
	}
	// A coordinator that is still loading lists only some of its groups.
	if refused = listed.ErrorCode != 0; len(request.Groups) == 0 {
		return refused, nil
	}
	deleted, err := probe.Ask[*kmsg.DeleteGroupsResponse](ctx, c.nodes.Prober(), probe.Broker(broker), request)
	if err != nil {
		return false, err
	}
	return refused || slices.ContainsFunc(deleted.Groups, func(g kmsg.DeleteGroupsResponseGroup) bool { return g.ErrorCode != 0 }), nil
}

func (c healthy) deleteACLs(ctx context.Context, matches func(string) bool) error {
	return c.Await(ctx, "every broker to drop the deleted ACLs", func(state harness.State) error {
		request := kmsg.NewPtrDeleteACLsRequest()
		for _, broker := range state.Serving() {
			all, err := probe.Ask[*kmsg.DescribeACLsResponse](ctx, c.nodes.Prober(), probe.Broker(broker.ID), &kmsg.DescribeACLsRequest{
				ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
				Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
			})
			if err != nil {
				return err
			}
			for _, resource := range all.Resources {
				if matches(resource.ResourceName) {
					request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
						ResourceType: resource.ResourceType, ResourceName: &resource.ResourceName, ResourcePatternType: resource.ResourcePatternType,
						Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
					})
				}
			}
		}
		if len(request.Filters) == 0 {
			return nil
		}
		// The next attempt shows whether it worked.
		err := control.Administer(ctx, c.nodes, request, func(*kmsg.DeleteACLsResponse) error { return nil })
		return cmp.Or(err, fmt.Errorf("there were some on %s", *request.Filters[0].ResourceName))
	})
}
