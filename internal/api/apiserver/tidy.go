package apiserver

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

// tidy deletes a healthy cluster's unwanted topics and groups, and the ACLs on such names.
func tidy(ctx context.Context, cluster *harness.Cluster, state harness.State, unwanted func(name string) bool) error {
	var deleting errgroup.Group
	deleting.Go(func() error { return deleteTopics(ctx, cluster, state, unwanted) })
	for _, broker := range state.Serving() {
		deleting.Go(func() error { return deleteGroups(ctx, control.ViewOf(cluster).Prober(), broker.ID, unwanted) })
	}
	if cluster.Config().Security.ACLs {
		deleting.Go(func() error { return deleteACLs(ctx, cluster, unwanted) })
	}
	return deleting.Wait()
}

func deleteTopics(ctx context.Context, cluster *harness.Cluster, state harness.State, unwanted func(string) bool) error {
	request, doomed := kmsg.NewPtrDeleteTopicsRequest(), map[[16]byte]bool{}
	for _, p := range state.Partitions {
		if !doomed[p.TopicID] && !slices.Contains(kafkasTopics, p.Topic) && unwanted(p.Topic) {
			doomed[p.TopicID], request.Topics = true, append(request.Topics, kmsg.DeleteTopicsRequestTopic{TopicID: p.TopicID})
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	err := control.Administer(ctx, control.ViewOf(cluster), request, func(response *kmsg.DeleteTopicsResponse) error {
		for _, topic := range response.Topics {
			if err := probe.Refusal(topic.ErrorCode, topic.ErrorMessage); err != nil && !errors.Is(err, kerr.UnknownTopicID) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("delete its topics: %w", err)
	}
	return cluster.Await(ctx, "every broker to forget the deleted topics", func(state harness.State) error {
		for _, node := range state.Nodes {
			if i := slices.IndexFunc(node.Partitions, func(p harness.Partition) bool { return doomed[p.TopicID] }); i >= 0 {
				return fmt.Errorf("node %d knows %s", node.ID, node.Partitions[i].Topic)
			}
		}
		return nil
	})
}

var kafkasTopics = []string{"__consumer_offsets", "__transaction_state", "__share_group_state"}

// deleteGroups leaves those that Kafka refuses because they still list a member. Their offsets go with their topics.
func deleteGroups(ctx context.Context, prober *probe.Prober, broker int, unwanted func(string) bool) error {
	listed, err := probe.Ask[*kmsg.ListGroupsResponse](ctx, prober, probe.Broker(broker), kmsg.NewPtrListGroupsRequest())
	if err != nil {
		return err
	}
	request := kmsg.NewPtrDeleteGroupsRequest()
	for _, group := range listed.Groups {
		if unwanted(group.Group) {
			request.Groups = append(request.Groups, group.Group)
		}
	}
	if len(request.Groups) > 0 {
		_, err = probe.Ask[*kmsg.DeleteGroupsResponse](ctx, prober, probe.Broker(broker), request)
	}
	return err
}

func deleteACLs(ctx context.Context, cluster *harness.Cluster, unwanted func(string) bool) error {
	view := control.ViewOf(cluster)
	return cluster.Await(ctx, "every broker to be rid of its ACLs", func(state harness.State) error {
		request := kmsg.NewPtrDeleteACLsRequest()
		for _, broker := range state.Serving() {
			all, err := probe.Ask[*kmsg.DescribeACLsResponse](ctx, view.Prober(), probe.Broker(broker.ID), &kmsg.DescribeACLsRequest{
				ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
				Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
			})
			if err != nil {
				return err
			}
			for _, resource := range all.Resources {
				if unwanted(resource.ResourceName) {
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
		// The next look shows whether it worked.
		err := control.Administer(ctx, view, request, func(*kmsg.DeleteACLsResponse) error { return nil })
		return cmp.Or(err, fmt.Errorf("there were some on %s", *request.Filters[0].ResourceName))
	})
}
