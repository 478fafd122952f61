package wire_test

import (
	"io"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("The tap", Ordered, ContinueOnFailure, func() {
	var k *kafkatest.Cluster
	specs.Shared(&k, harness.Config{Brokers: 1})

	DescribeTable("records a batch's topic, offset, size, producer and sequence", func(codec kgo.CompressionCodec) {
		a := newApp(k, harness.Topic{}, kgo.ProducerBatchCompression(codec), kgo.ManualFlushing())
		for _, records := range []int{3, 2} {
			for range records {
				a.sending(strings.Repeat("compressible ", 50))
			}
			Expect(a.Flush(k.Context())).To(Succeed())
		}
		produced := a.exchanges(wire.Produce)
		Expect(produced).To(HaveLen(2))
		Expect(produced[1]).To(And(HaveField("Acks", -1), HaveField("Broker", 1), HaveField("Fate", wire.Answered), HaveField("Note", "")))
		Expect(produced[1].Sent).To(BeNumerically("<", produced[1].Ended))
		Expect(produced[1].Partitions).To(ConsistOf(And(
			HaveField("Topic", a.topic.Name), HaveField("Offset", int64(3)), HaveField("Records", 2), HaveField("Producer.Sequence", 3))))
	},
		Entry("plain", kgo.NoCompression()), Entry("with snappy", kgo.SnappyCompression()), Entry("with lz4", kgo.Lz4Compression()),
	)

	It("names the topic of a Fetch, which has only its id", func() {
		a := newApp(k, harness.Topic{})
		Expect(a.send("one")).To(Succeed())
		a.AddConsumeTopics(a.topic.Name)
		Expect(a.PollFetches(specs.Within(k, specs.Patience)).Records()).To(HaveLen(1))
		fetched := a.exchanges(wire.Fetch)[0]
		Expect(fetched.Version).To(BeNumerically(">=", 13))
		Expect(fetched.Partitions).To(ConsistOf(And(HaveField("Topic", a.topic.Name), HaveField("Offset", int64(0)), HaveField("Records", 1))))
	})

	It("pairs pipelined requests with their replies, past those that have none", func() {
		topic := k.CreateTopic(harness.Topic{})
		client := dial(k.Bootstrap()[0], topic.Name)
		produce := func(acks int16) kmsg.Request {
			return &kmsg.ProduceRequest{Version: 9, Acks: acks, TimeoutMillis: 60000, Topics: []kmsg.ProduceRequestTopic{{
				Topic: topic.Name, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: specs.BatchOf("pipelined")}},
			}}}
		}
		client.write(produce(1), produce(0), &kmsg.MetadataRequest{Version: 1}, produce(-1))
		Expect([]int32{client.read(nil), client.read(nil), client.read(nil)}).To(Equal([]int32{1, 3, 4}))

		seen := k.History().Wire.Select(wire.Filter{Client: topic.Name})
		Expect(seen).To(HaveExactElements(
			And(HaveField("Fate", wire.Answered), HaveField("Partitions", ConsistOf(HaveField("Offset", int64(0))))),
			HaveField("Fate", wire.OneWay),
			And(HaveField("API", wire.Metadata), HaveField("Version", 1), HaveField("Partitions", ContainElement(HaveField("Leader", 1)))),
			And(HaveField("Fate", wire.Answered), HaveField("Partitions", ConsistOf(HaveField("Offset", int64(2))))),
		))
	})

	It("passes on what it does not understand, and the broker's answer to that", func() {
		client := dial(k.Bootstrap()[0], "from-the-future")
		client.write(&kmsg.ApiVersionsRequest{Version: 99})
		var reply kmsg.ApiVersionsResponse
		client.read(&reply)
		Expect(kerr.ErrorForCode(reply.ErrorCode)).To(MatchError(kerr.UnsupportedVersion))
		Expect(k.History().Wire.Select(wire.Filter{Client: "from-the-future"})).To(ConsistOf(
			And(HaveField("Version", 99), HaveField("Fate", wire.Answered), HaveField("Note", ContainSubstring("not understood")))))
	})

	DescribeTable("ends only the connection that sends something else, and says why", func(bytes string, note string) {
		a := newApp(k, harness.Topic{})
		Expect(a.send("before")).To(Succeed())
		start, stranger := k.Now(), dial(k.Bootstrap()[0], "")
		Expect(stranger.Write([]byte(bytes))).To(Equal(len(bytes)))
		_ = stranger.CloseWrite() // It may have been reset already.
		Expect(io.Copy(io.Discard, stranger)).Error().To(MatchError(ContainSubstring("reset")))

		Expect(a.send("after")).To(Succeed())
		ended := slices.DeleteFunc(k.History().Since(start).Wire.Connections, func(c wire.Connection) bool { return !c.Failed() })
		Expect(ended).To(ConsistOf(And(HaveField("Ending", wire.Reset), HaveField("Note", ContainSubstring(note)))))
	},
		Entry("TLS", "\x16\x03\x01\x02\x00\x01", "speaks TLS"),
		Entry("HTTP", "GET / HTTP/1.1\r\n\r\n", "speaks HTTP"),
		Entry("a frame that is cut off", "\x00\x00\x00\x64short", "cut off after 9 bytes"),
		Entry("an absurd length", "\x7f\xff\xff\xff", "claims 2147483647 bytes"),
		Entry("a negative length", "\xff\xff\xff\xfe", "claims -2 bytes"),
	)

	It("records how connections end, and attempts to reach a dead broker", func() {
		polite := newApp(k, harness.Topic{})
		Expect(polite.send("bye")).To(Succeed())
		polite.Close()
		connections := func(client string) func() []wire.Connection {
			return func() []wire.Connection {
				return slices.DeleteFunc(k.History().Wire.Connections, func(c wire.Connection) bool { return c.Client != client })
			}
		}
		Eventually(connections(polite.id())).Should(And(
			HaveEach(HaveField("Ending", wire.ClosedByClient)), ContainElements(HaveField("Bootstrap", true), HaveField("Bootstrap", false))))

		a := newApp(k, harness.Topic{})
		Expect(a.send("before")).To(Succeed())
		crash := k.Inject(chaos.Kill(chaos.Node(1)))
		outcome := a.sending("meanwhile")
		Eventually(connections(a.id())).Should(ContainElement(And(HaveField("Ending", wire.Reset), HaveField("Answered", 0), HaveField("Lost", 1))))
		Eventually(k.History).Should(BackOff(a.filter(wire.APIVersions), time.Microsecond))
		crash.Heal()
		Eventually(outcome).Should(Receive(Succeed()))
	})
})
