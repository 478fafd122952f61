package probe

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Metadata returns one broker's view of the named topics, or of all topics if none is named.
func (p *Prober) Metadata(ctx context.Context, broker int, topics ...string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range topics {
		topic := kmsg.NewMetadataRequestTopic()
		topic.Topic = &name
		request.Topics = append(request.Topics, topic)
	}
	return Ask[*kmsg.MetadataResponse](ctx, p, Broker(broker), request)
}

// Quorum returns a controller's description of the quorum, or nil if that controller is not the leader.
func (p *Prober) Quorum(ctx context.Context, controller int) (*kmsg.DescribeQuorumResponseTopicPartition, error) {
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{
		Topic:      "__cluster_metadata",
		Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: 0}},
	}}
	response, err := Ask[*kmsg.DescribeQuorumResponse](ctx, p, Controller(controller), request)
	if err != nil {
		return nil, err
	}
	if err := ResponseError(response.ErrorCode, response.ErrorMessage); err != nil {
		return nil, err
	}
	quorum := &response.Topics[0].Partitions[0]
	if quorum.ErrorCode == kerr.NotLeaderForPartition.Code {
		return nil, nil
	}
	return quorum, ResponseError(quorum.ErrorCode, quorum.ErrorMessage)
}

// Coordinator kinds, as FindCoordinator numbers them.
const (
	GroupCoordinator       int8 = 0
	TransactionCoordinator int8 = 1
)

// Coordinator asks one broker for the coordinator of a group or transaction id.
func (p *Prober) Coordinator(ctx context.Context, broker int, kind int8, key string) (int, error) {
	request := kmsg.NewPtrFindCoordinatorRequest()
	request.CoordinatorType, request.CoordinatorKeys = kind, []string{key}
	response, err := Ask[*kmsg.FindCoordinatorResponse](ctx, p, Broker(broker), request)
	if err != nil {
		return 0, err
	}
	found := response.Coordinators[0]
	return int(found.NodeID), ResponseError(found.ErrorCode, nil)
}

type responseError struct {
	code    *kerr.Error
	message string
}

func (r responseError) Error() string { return fmt.Sprintf("%s: %s", r.code.Message, r.message) }
func (r responseError) Unwrap() error { return r.code }

// ResponseError turns a Kafka error code into an error, with the node's error message if there is one.
func ResponseError(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if typed, ok := errors.AsType[*kerr.Error](err); ok && message != nil && *message != "" {
		return responseError{typed, *message}
	}
	return err
}

// IDs converts node ids to the protocol's type.
func IDs(nodes []int) []int32 {
	ids := make([]int32, len(nodes))
	for i, node := range nodes {
		ids[i] = int32(node)
	}
	return ids
}
