package probe

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Leadership names a partition and the leader that a request is meant for.
// A broker with a different leader epoch rejects the request.
type Leadership struct {
	Topic                    string
	TopicID                  [16]byte
	Partition, Leader, Epoch int
}

func (l Leadership) errorFor(code int16) error {
	if err := ResponseError(code, nil); err != nil {
		return fmt.Errorf("node %d on %s/%d: %w", l.Leader, l.Topic, l.Partition, err)
	}
	return nil
}

// Bounds returns the offsets at which the leader's log starts and ends. The end
// includes records that followers do not have yet, which a consumer cannot see.
func (p *Prober) Bounds(ctx context.Context, target Leadership) (start, end int64, err error) {
	const earliest, latest = -2, -1
	if start, err = p.offset(ctx, target, earliest); err == nil {
		end, err = p.offset(ctx, target, latest)
	}
	return start, end, err
}

func (p *Prober) offset(ctx context.Context, target Leadership, timestamp int64) (int64, error) {
	const debuggingReplica = -2
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Partition, partition.CurrentLeaderEpoch, partition.Timestamp = int32(target.Partition), int32(target.Epoch), timestamp
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID = debuggingReplica
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: target.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	response, err := Ask[*kmsg.ListOffsetsResponse](ctx, p, Broker(target.Leader), request)
	if err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, target.errorFor(answer.ErrorCode)
}

// Fetch returns the records starting at offset, and the next offset to fetch. It includes uncommitted records and transaction markers.
func (p *Prober) Fetch(ctx context.Context, target Leadership, offset int64) ([]*kgo.Record, int64, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.CurrentLeaderEpoch = int32(target.Partition), int32(target.Epoch)
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 8<<20
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: target.Topic, TopicID: target.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := Ask[*kmsg.FetchResponse](ctx, p, Broker(target.Leader), request)
	if err != nil {
		return nil, offset, err
	}
	if len(response.Topics) == 0 {
		return nil, offset, target.errorFor(response.ErrorCode)
	}
	answer := &response.Topics[0].Partitions[0]
	if err := target.errorFor(answer.ErrorCode); err != nil {
		return nil, offset, err
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, Topic: target.Topic, Partition: int32(target.Partition), KeepControlRecords: true}
	fetched, next := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
	return fetched.Records, next, fetched.Err
}
