package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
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
		return nil, fmt.Errorf("%s is an internal topic of Kafka; name one of your topics", topic.Name)
	}
	for _, partition := range partitions {
		if len(partition.Replicas) != len(partitions[0].Replicas) {
			return nil, fmt.Errorf("its partitions differ in their number of replicas, so Kafka could not create it again; reassign %s first", partition.Name())
		}
		topic.Placement = append(topic.Placement, partition.Replicas)
	}
	if err := in.readSettings(ctx, &topic); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error { return in.recreate(ctx, topic, partitions[0]) }, nil
}

// recreate deletes a topic and creates it again. While it is missing, a client could create it with the
// broker's defaults, so the requests that can do that are held back.
func (in *injection) recreate(ctx context.Context, topic harness.Topic, old harness.Partition) error {
	for _, filter := range []wire.Filter{{API: wire.Metadata, Topic: topic.Name}, {API: "CreateTopics"}} {
		defer in.control.Tap().Apply(tap.Rule{Name: in.fault.String(), Filter: filter, Stage: tap.Request, Action: tap.Hold}).Lift()
	}
	return in.control.Await(ctx, "the new topic", func(ctx context.Context) error {
		if err := in.deleteTopic(ctx, old); err != nil {
			return await.Final(err)
		}
		_, err := in.cluster.CreateTopic(ctx, topic)
		if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
			// A request that had already passed the tap can still win. Then its topic is deleted too.
			return err
		}
		return await.Final(err)
	})
}

// deleteTopic deletes whichever topic has the name of old, and waits until no serving broker has that topic or the old one.
func (in *injection) deleteTopic(ctx context.Context, old harness.Partition) error {
	deleted := old.TopicID
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: &old.Topic}}
	err := control.Administer(ctx, in.control, request, func(response *kmsg.DeleteTopicsResponse) error {
		result := response.Topics[0]
		deleted = cmp.Or(result.TopicID, deleted)
		return except(probe.ResponseError(result.ErrorCode, result.ErrorMessage), kerr.UnknownTopicOrPartition)
	})
	if err != nil {
		return err
	}
	return in.awaitPartition(ctx, old, "the topic gone", func(p harness.Partition) bool { return p.TopicID != old.TopicID && p.TopicID != deleted })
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
			// Kafka also caps it at the number of replicas.
			topic.MinISR = min(minISR, len(topic.Placement[0]))
		case setting.Source == kmsg.ConfigSourceDynamicTopicConfig:
			topic.Settings[setting.Name] = *setting.Value
		}
	}
	return probe.ResponseError(described.ErrorCode, described.ErrorMessage)
}
