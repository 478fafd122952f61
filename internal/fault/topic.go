package fault

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

func planRecreateTopic(ctx context.Context, in *injection) (action, error) {
	partitions, err := in.topic(in.fault.topic)
	if err != nil {
		return nil, err
	}
	if err := in.needQuorum(); err != nil {
		return nil, err
	}
	topic := harness.Topic{Name: in.fault.topic}
	if strings.HasPrefix(topic.Name, "__") {
		return nil, fmt.Errorf("%s is Kafka's own; name one of your topics", topic.Name)
	}
	for _, partition := range partitions {
		if len(partition.Replicas) != len(partitions[0].Replicas) {
			return nil, fmt.Errorf("Kafka creates no topic whose partitions differ in their number of replicas; reassign %s first", partition.Name())
		}
		topic.Placement = append(topic.Placement, partition.Replicas)
	}
	if err := in.readSettings(ctx, &topic); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		request := kmsg.NewPtrDeleteTopicsRequest()
		request.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: partitions[0].TopicID}}
		err := control.Administer(ctx, in.control, request, func(response *kmsg.DeleteTopicsResponse) error {
			return except(probe.Refusal(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage), kerr.UnknownTopicID)
		})
		if err == nil {
			err = in.awaitPartition(ctx, partitions[0], "the topic gone", func(p harness.Partition) bool { return p.TopicID != partitions[0].TopicID })
		}
		if err == nil {
			_, err = in.cluster.CreateTopic(ctx, topic)
		}
		return err
	}, nil
}

func (in *injection) readSettings(ctx context.Context, topic *harness.Topic) error {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.Name}}
	response, err := probe.Ask[*kmsg.DescribeConfigsResponse](ctx, in.control.Prober(), probe.Broker(in.before.Source), request)
	if err != nil {
		return err
	}
	described := response.Resources[0]
	topic.Settings = map[string]string{}
	for _, setting := range described.Configs {
		switch {
		case setting.Value == nil:
		case setting.Name == "min.insync.replicas":
			minISR, _ := strconv.Atoi(*setting.Value)
			// Kafka caps it in the same way.
			topic.MinISR = min(minISR, len(topic.Placement[0]))
		case setting.Source == kmsg.ConfigSourceDynamicTopicConfig:
			topic.Settings[setting.Name] = *setting.Value
		}
	}
	return probe.Refusal(described.ErrorCode, described.ErrorMessage)
}
