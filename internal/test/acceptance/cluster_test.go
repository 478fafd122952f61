//go:build linux

package acceptance

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
)

// waitLimit bounds every wait. Only a failing test waits that long.
const waitLimit = 2 * time.Minute

func expectations(t *testing.T) *WithT {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(waitLimit)
	g.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	return g
}

// askOnce sends a request to one broker through the user's path, with no routing and no retry.
func askOnce[Response kmsg.Response](t *testing.T, k *kafkatest.Cluster, broker int, request kmsg.Request) Response {
	t.Helper()
	response, err := fixtures.Client(t, k).SeedBrokers()[broker-1].Request(k.Context(), request)
	if err != nil {
		t.Fatalf("%s to node %d: %v", kmsg.NameForKey(request.Key()), broker, err)
	}
	return response.(Response)
}

func settingOf(t *testing.T, k *kafkatest.Cluster, broker int, key string) string {
	t.Helper()
	return *askOnce[*kmsg.DescribeConfigsResponse](t, k, broker, &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(broker), ConfigNames: []string{key}},
	}}).Resources[0].Configs[0].Value
}

func TestStartReturnsAUsableCluster(t *testing.T) {
	for name, config := range map[string]harness.Config{
		"combined nodes and a static quorum":         {},
		"dedicated controllers and a dynamic quorum": {Brokers: 2, Controllers: 3, DynamicQuorum: true},
	} {
		t.Run(name, func(t *testing.T) {
			k := kafkatest.Start(t, config)
			t.Run("no first request has to wait", func(t *testing.T) { firstRequestsSucceed(t, k) })
			t.Run("every broker knows a new topic's leaders", func(t *testing.T) { brokersKnowNewTopics(t, k) })
			t.Run("no connection bypasses its link", func(t *testing.T) { connectionsUseTheirLinks(t, k) })
			if config.DynamicQuorum {
				t.Run("brokers start after the voters are committed", func(t *testing.T) { brokersStartAfterTheFirstCommit(t, k) })
			}
		})
	}
}

func firstRequestsSucceed(t *testing.T, k *kafkatest.Cluster) {
	g := expectations(t)
	for broker := 1; broker <= len(k.Bootstrap()); broker++ {
		g.Expect(askOnce[*kmsg.InitProducerIDResponse](t, k, broker, kmsg.NewPtrInitProducerIDRequest()).ErrorCode).To(BeZero())
	}
	coordinator := func(kind int8, key string) int {
		request := &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKeys: []string{key}}
		found := askOnce[*kmsg.FindCoordinatorResponse](t, k, len(k.Bootstrap()), request).Coordinators[0]
		g.Expect(kerr.ErrorForCode(found.ErrorCode)).To(Succeed())
		return int(found.NodeID)
	}
	// These keys fall into the three partitions of each internal topic.
	for _, key := range []string{"a", "b", "c"} {
		join := &kmsg.JoinGroupRequest{
			Group: key, InstanceID: new("static"), SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 10_000,
			ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
		}
		g.Expect(askOnce[*kmsg.JoinGroupResponse](t, k, coordinator(0, key), join).ErrorCode).To(BeZero())
		begin := kmsg.NewPtrInitProducerIDRequest()
		begin.TransactionalID, begin.TransactionTimeoutMillis = &key, 10_000
		g.Expect(askOnce[*kmsg.InitProducerIDResponse](t, k, coordinator(1, key), begin).ErrorCode).To(BeZero())
	}
	g.Expect(k.State()).To(And(matchers.HaveQuorum(), matchers.HaveFenced()))
}

func brokersKnowNewTopics(t *testing.T, k *kafkatest.Cluster) {
	g := expectations(t)
	topic := k.CreateTopic(harness.Topic{Placement: [][]int{{2, 1}, {1, 2}}})
	for broker := 1; broker <= len(k.Bootstrap()); broker++ {
		metadata := askOnce[*kmsg.MetadataResponse](t, k, broker, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic.Name}}})
		g.Expect(metadata.Topics[0].Partitions).To(ConsistOf(
			And(HaveField("Partition", int32(0)), HaveField("Leader", int32(2)), HaveField("Replicas", []int32{2, 1})),
			And(HaveField("Partition", int32(1)), HaveField("Leader", int32(1)), HaveField("Replicas", []int32{1, 2})),
		))
		var advertised []string
		for _, listed := range metadata.Brokers {
			advertised = append(advertised, net.JoinHostPort(listed.Host, fmt.Sprint(listed.Port)))
		}
		g.Expect(advertised).To(HaveLen(len(k.Bootstrap())))
		for i, address := range advertised {
			tapped := control.Of(k.Harness()).Tap().Address(tap.Endpoint{Node: int(metadata.Brokers[i].NodeID), Generation: tap.Home})
			g.Expect(address).To(Equal(tapped), "a client must learn of no address that a fault does not cover")
		}
	}

	_, err := k.Harness().CreateTopic(k.Context(), topic)
	g.Expect(err).To(And(MatchError(harness.ErrInvalid), MatchError(ContainSubstring("already exists"))))
	_, err = k.Harness().CreateTopic(k.Context(), harness.Topic{Settings: map[string]string{"retention.mz": "1"}})
	g.Expect(err).To(And(MatchError(harness.ErrInvalid), MatchError(ContainSubstring("retention.mz"))))
}

// connectionsUseTheirLinks asks the kernel whom each JVM has dialled.
func connectionsUseTheirLinks(t *testing.T, k *kafkatest.Cluster) {
	g := expectations(t)
	// An election and a transaction open the kinds of connection that an idle cluster lacks.
	old := k.State().Quorum.Leader
	pause := k.Inject(chaos.Pause(chaos.Node(old)))
	g.Eventually(k.State).Should(matchers.HaveQuorum())
	pause.Heal()
	k.AwaitHealthy()
	topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2}, {2, 1}}})
	producer := fixtures.Client(t, k, kgo.TransactionalID("payments"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	g.Expect(producer.BeginTransaction()).To(Succeed())
	g.Expect(producer.ProduceSync(k.Context(), &kgo.Record{Topic: topic.Name}, &kgo.Record{Topic: topic.Name, Partition: 1}).FirstErr()).To(Succeed())
	g.Expect(producer.EndTransaction(k.Context(), kgo.TryCommit)).To(Succeed())

	nodes := control.Of(k.Harness())
	routes := nodes.Subnet().Routes(nodes.Topology())
	used := map[string]bool{}
	for _, node := range nodes.Nodes() {
		process, err := nodes.Inspect(node.ID)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(process.Dialled).NotTo(BeEmpty(), "node %d", node.ID)
		for _, address := range process.Dialled {
			i := slices.IndexFunc(routes, func(route kraft.Route) bool { return route.From == node.ID && route.Listen == address })
			g.Expect(i).NotTo(Equal(-1), "node %d dialled %s, which is not one of its links", node.ID, address)
			used[routes[i].Class] = true
		}
	}
	g.Expect(used).To(And(HaveKey(kraft.ControllerTraffic), HaveKey(kraft.ReplicationTraffic)))
}

// brokersStartAfterTheFirstCommit compares the timestamps of log lines, which sort as text.
func brokersStartAfterTheFirstCommit(t *testing.T, k *kafkatest.Cluster) {
	g := expectations(t)
	var commits, starts []string
	for _, node := range k.State().Nodes {
		if node.Controller {
			commits = append(commits, regexp.MustCompile(`(?m)^\[2.*High watermark set to`).FindAllString(k.Log(node.ID), -1)...)
		} else {
			starts = append(starts, regexp.MustCompile(`(?m)^\[2.*`).FindString(k.Log(node.ID)))
		}
	}
	g.Expect(commits).NotTo(BeEmpty())
	g.Expect(min(slices.Min(commits), slices.Min(starts))).To(ContainSubstring("High watermark set to"))
}

func TestConfigReachesTheNodes(t *testing.T) {
	g := expectations(t)
	k := kafkatest.Start(t, harness.Config{
		Brokers:      2,
		Timers:       harness.KafkaTimers,
		Racks:        []string{"east", "west, upstairs"},
		Settings:     map[string]string{"message.max.bytes": "2000000", "num.io.threads": "3"},
		NodeSettings: map[int]map[string]string{2: {"message.max.bytes": "3000000"}},
	})
	for broker, settings := range map[int]map[string]string{
		1: {"message.max.bytes": "2000000", "num.io.threads": "3", "broker.rack": "east", "broker.session.timeout.ms": "9000"},
		2: {"message.max.bytes": "3000000", "num.io.threads": "3", "broker.rack": "west, upstairs", "replica.lag.time.max.ms": "30000"},
	} {
		for key, value := range settings {
			g.Expect(settingOf(t, k, broker, key)).To(Equal(value), "%s of node %d", key, broker)
		}
	}
	g.Expect(k.Log(1)).To(ContainSubstring("Kafka version: " + k.Harness().Config().Kafka))
	g.Expect(k.Harness().Usage(1)).To(And(HaveField("CPU", BeNumerically(">", 0)), HaveField("Memory", BeNumerically(">", 10<<20))))
}

func TestStopEndsWaitsAndKeepsLogs(t *testing.T) {
	g := expectations(t)
	starting, cancel := context.WithCancel(t.Context())
	cluster, err := harness.Start(starting, harness.Config{Brokers: 1})
	cancel()
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(cluster.Stop()).To(Succeed()) })
	g.Expect(cluster.AwaitHealthy(t.Context())).To(Succeed(), "the context bounds only the start")

	ended := make(chan error)
	go func() {
		ended <- cluster.Await(t.Context(), "the impossible", func(harness.State) error { return fmt.Errorf("not yet") })
	}()
	g.Expect(cluster.Stop()).To(Succeed())
	g.Expect(<-ended).To(MatchError(harness.ErrStopped))
	g.Expect(cluster.Log(1)).To(ContainSubstring("Kafka Server started"))
	g.Expect(net.Dial("tcp", cluster.Bootstrap()[0])).Error().To(HaveOccurred())
}

// franz-go looks for a new coordinator only if the dial fails, so resets alone would stall it for a minute.
func TestADeadBrokerRefusesOnceItIsFenced(t *testing.T) {
	g, k := expectations(t), kafkatest.Start(t, harness.Config{Brokers: 2})
	advertised := control.Of(k.Harness()).Tap().Address(tap.Endpoint{Node: 2, Generation: tap.Home})
	dial := func() error {
		connection, err := net.Dial("tcp", advertised)
		if err == nil {
			_ = connection.Close()
		}
		return err
	}
	crash := k.Inject(chaos.Kill(chaos.Node(2)))
	g.Eventually(dial).WithTimeout(time.Minute).Should(MatchError(syscall.ECONNREFUSED))
	g.Expect(k.State().Fenced).To(ConsistOf(2))
	crash.Heal()
	g.Expect(dial()).To(Succeed())
}
