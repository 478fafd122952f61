package specs

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
)

// Direct sends client requests to one broker, with no routing and no retries.
type Direct struct {
	k      *kafkatest.Cluster
	broker *kgo.Broker
	// produceTimeout is how long the broker may wait for its followers.
	produceTimeout time.Duration
}

// Broker returns a direct client of one broker. Its timeouts are long, so the caller's context decides how long it waits.
func Broker(k *kafkatest.Cluster, id int, options ...kgo.Opt) Direct {
	ginkgo.GinkgoHelper()
	client := fixtures.Client(ginkgo.GinkgoTB(), k, append([]kgo.Opt{
		kgo.SeedBrokers(Node(k, id).Address), kgo.DisableClientMetrics(), kgo.RequestTimeoutOverhead(2 * Patience), kgo.ProduceRequestTimeout(Patience),
	}, options...)...)
	return Direct{k, client.SeedBrokers()[0], client.OptValue(kgo.ProduceRequestTimeout).(time.Duration)}
}

// Ask sends one request.
func Ask[Response kmsg.Response](ctx context.Context, to Direct, request kmsg.Request) (Response, error) {
	answer, err := to.broker.Request(ctx, request)
	response, _ := answer.(Response)
	return response, err
}

// Ping makes one round trip.
func (d Direct) Ping(ctx context.Context) error {
	_, err := d.broker.Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	return err
}

// Produce sends one record to partition 0, and returns the broker's error code as an error.
func (d Direct) Produce(ctx context.Context, topic harness.Topic, value string) error {
	ginkgo.GinkgoHelper()
	partition, _ := d.k.State().Partition(topic.Name, 0)
	response, err := Ask[*kmsg.ProduceResponse](ctx, d, &kmsg.ProduceRequest{TimeoutMillis: int32(d.produceTimeout.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic.Name, TopicID: partition.TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: BatchOf(value)}},
	}}})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// BatchOf returns a batch of one record.
func BatchOf(value string) []byte {
	record := kmsg.Record{Value: []byte(value)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: 1, Records: record.AppendTo(nil),
	}).AppendTo(nil)
	// The length and the checksum each cover what follows them.
	const lengthAt, checksumAt = 8, 17
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-lengthAt-4))
	binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

// CreateTopic creates a topic with a timeout of 15 seconds. The broker must forward the request to the active controller.
func (d Direct) CreateTopic(ctx context.Context, name string) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.TimeoutMillis = 15_000
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: 1}}
	response, err := Ask[*kmsg.CreateTopicsResponse](ctx, d, request)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// Setting returns a setting's current value, according to the broker.
func (d Direct) Setting(ctx context.Context, resource kmsg.ConfigResourceType, name, key string) string {
	ginkgo.GinkgoHelper()
	response, err := Ask[*kmsg.DescribeConfigsResponse](ctx, d, &kmsg.DescribeConfigsRequest{
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: resource, ResourceName: name, ConfigNames: []string{key}}},
	})
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	gomega.Expect(response.Resources[0].Configs).To(gomega.HaveLen(1))
	return *response.Resources[0].Configs[0].Value
}
