package wire_test

import (
	"encoding/binary"
	"io"
	"net"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

// raw is a client with no habits of its own, from which the faulty ones are made.
type raw struct {
	*net.TCPConn
	id   string
	last int32
}

func dial(address, id string) *raw {
	GinkgoHelper()
	connection, err := net.DialTimeout("tcp", address, specs.Patience)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { _ = connection.Close() })
	Expect(connection.SetDeadline(time.Now().Add(specs.Patience))).To(Succeed())
	return &raw{TCPConn: connection.(*net.TCPConn), id: id}
}

// write sends requests together, numbered from 1.
func (r *raw) write(requests ...kmsg.Request) {
	GinkgoHelper()
	var frames []byte
	for _, request := range requests {
		r.last++
		frames = append(frames, kmsg.NewRequestFormatter(kmsg.FormatterClientID(r.id)).AppendRequest(nil, request, r.last)...)
	}
	Expect(r.Write(frames)).To(Equal(len(frames)))
}

// read returns the number of the next reply. into, unless it is nil, must be of a version without tagged fields.
func (r *raw) read(into kmsg.Response) int32 {
	GinkgoHelper()
	var size int32
	Expect(binary.Read(r, binary.BigEndian, &size)).To(Succeed())
	frame := make([]byte, size)
	Expect(io.ReadFull(r, frame)).To(Equal(len(frame)))
	if into != nil {
		Expect(into.ReadFrom(frame[4:])).To(Succeed())
	}
	return int32(binary.BigEndian.Uint32(frame))
}

// produce returns the broker's error code.
func (r *raw) produce(topic harness.Topic) wire.Code {
	GinkgoHelper()
	const beforeTaggedFields = 8
	r.write(&kmsg.ProduceRequest{Version: beforeTaggedFields, Acks: 1, TimeoutMillis: 60000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic.Name, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: specs.BatchOf("raw")}},
	}}})
	reply := kmsg.ProduceResponse{Version: beforeTaggedFields}
	r.read(&reply)
	return wire.Code(reply.Topics[0].Partitions[0].ErrorCode)
}

// lookUp returns the leader of a topic's first partition, and its address.
func (r *raw) lookUp(topic harness.Topic) (leader int, address string) {
	GinkgoHelper()
	r.write(&kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic.Name}}})
	reply := kmsg.MetadataResponse{Version: 1}
	r.read(&reply)
	for _, broker := range reply.Brokers {
		if broker.NodeID == reply.Topics[0].Partitions[0].Leader {
			return int(broker.NodeID), net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
		}
	}
	return harness.NoLeader, ""
}
