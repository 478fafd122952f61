package probe

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Leadership names a partition and the leader that a request is meant for.
// A broker that knows of another epoch refuses the request.
type Leadership struct {
	Topic                    string
	TopicID                  [16]byte
	Partition, Leader, Epoch int
}

func (l Leadership) refusal(code int16) error {
	if err := Refusal(code, nil); err != nil {
		return fmt.Errorf("node %d on %s/%d: %w", l.Leader, l.Topic, l.Partition, err)
	}
	return nil
}

// Bounds returns the offsets at which the leader's log starts and ends. The end
// includes records that followers do not have yet, which a consumer cannot see.
func (p *Prober) Bounds(ctx context.Context, of Leadership) (start, end int64, err error) {
	const earliest, latest = -2, -1
	if start, err = p.offset(ctx, of, earliest); err == nil {
		end, err = p.offset(ctx, of, latest)
	}
	return start, end, err
}

func (p *Prober) offset(ctx context.Context, of Leadership, timestamp int64) (int64, error) {
	const debuggingReplica = -2
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Partition, partition.CurrentLeaderEpoch, partition.Timestamp = int32(of.Partition), int32(of.Epoch), timestamp
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID = debuggingReplica
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: of.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	response, err := Ask[*kmsg.ListOffsetsResponse](ctx, p, Broker(of.Leader), request)
	if err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, of.refusal(answer.ErrorCode)
}

// Fetch returns records from an offset on, uncommitted ones and transaction markers included, and the offset to go on from.
func (p *Prober) Fetch(ctx context.Context, of Leadership, offset int64) ([]*kgo.Record, int64, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.CurrentLeaderEpoch = int32(of.Partition), int32(of.Epoch)
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 8<<20
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: of.Topic, TopicID: of.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := Ask[*kmsg.FetchResponse](ctx, p, Broker(of.Leader), request)
	if err != nil {
		return nil, offset, err
	}
	if len(response.Topics) == 0 {
		return nil, offset, of.refusal(response.ErrorCode)
	}
	answer := &response.Topics[0].Partitions[0]
	if err := of.refusal(answer.ErrorCode); err != nil {
		return nil, offset, err
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, Topic: of.Topic, Partition: int32(of.Partition), KeepControlRecords: true}
	fetched, next := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
	return fetched.Records, next, fetched.Err
}
