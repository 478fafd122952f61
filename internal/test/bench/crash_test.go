package bench

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

// BenchmarkLeaderCrash runs the README's test: start, 100 acks, kill, 100 acks, heal, verify, tear down.
// The leader is never the active controller, because killing that would add an election to every measurement.
func BenchmarkLeaderCrash(b *testing.B) {
	onEachRuntime(b, func(b *testing.B, runtime harness.Runtime) {
		baselines, config := baselinesOn(b, runtime), harness.Config{Brokers: 3, Runtime: runtime}
		start := func(t testing.TB) *kafkatest.Cluster { return kafkatest.Start(t, config) }
		kills := map[string]func(chaos.Target) chaos.Fault{
			"":        chaos.Kill,
			"-fenced": func(target chaos.Target) chaos.Fault { return chaos.Kill(target).FenceNow() },
		}
		results := sample(b, func(results samples) {
			record := func(name string, whole, failover time.Duration) {
				results.add(name+"-s", whole.Seconds())
				results.add(name+"-failover-s", failover.Seconds())
			}
			for _, baseline := range baselines {
				var failover time.Duration
				whole := baseline.run(b, func(c *stockCluster) { failover, _ = c.crashLeader(false) })
				record(baseline.name, whole, failover)
			}
			for suffix, kill := range kills {
				whole, failover := crashLeader(b, start, kill)
				record("ours"+suffix, whole, failover)

				// Time the later leases. Each waits for the cluster to be restored, as most tests in a package do.
				shared := kafkatest.Share(config)
				crashLeader(b, shared.Lease, kill)
				for range 3 {
					whole, _ = crashLeader(b, shared.Lease, kill)
					results.add("leased"+suffix+"-s", whole.Seconds())
				}
				must(b, shared.Stop())
			}
		})
		for suffix := range kills {
			results.reportRatio(b, "stock-failover-s", "ours"+suffix+"-failover-s")
			results.reportRatio(b, "stock-s", "ours"+suffix+"-s")
			results.reportRatio(b, "stock-s", "leased"+suffix+"-s")
		}
	})
}

// BenchmarkRestart measures from the heal until a killed broker is back in sync. The broker was down for
// as long as in a leader-crash test: until its partition had a new leader, and then for 100 records.
func BenchmarkRestart(b *testing.B) {
	onEachRuntime(b, func(b *testing.B, runtime harness.Runtime) {
		stock := stockOn(b, runtime)
		results := sample(b, func(results samples) {
			stock.run(b, func(c *stockCluster) {
				must(b, c.prober.AwaitWarm(c.ctx, c.topology.Brokers()))
				_, back := c.crashLeader(true)
				results.add("stock-s", back.Seconds())
			})
			for name, cold := range map[string]string{"ours-s": "0", "cold-s": "1"} {
				b.Setenv("KRAFTCHAOS_COLD", cold)
				var back time.Duration
				start := func(t testing.TB) *kafkatest.Cluster {
					return kafkatest.Start(t, harness.Config{Brokers: 3, Runtime: runtime})
				}
				crashLeaderThen(b, start, chaos.Kill, func(k *kafkatest.Cluster, topic harness.Topic, crash *kafkatest.Active) {
					healed := time.Now()
					crash.Heal()
					awaitInSync(k.Context(), b, control.Of(k.Harness()).Prober(), crash.Node()%3+1, topic.Name)
					back = time.Since(healed)
				})
				results.add(name, back.Seconds())
			}
		})
		results.reportRatio(b, "stock-s", "ours-s")
		results.reportRatio(b, "stock-s", "cold-s")
	})
}

func awaitInSync(ctx context.Context, b *testing.B, prober *probe.Prober, ask int, topic string) {
	must(b, await.For(ctx, "three replicas in sync", func(ctx context.Context) error {
		metadata, err := prober.Metadata(ctx, ask, topic)
		if err == nil && len(metadata.Topics[0].Partitions[0].ISR) < 3 {
			return fmt.Errorf("%v", metadata.Topics[0].Partitions[0].ISR)
		}
		return err
	}))
}

// fastRetries configures every client here, so that its backoff does not hide the cluster's failover time.
var fastRetries = []kgo.Opt{
	kgo.ProducerLinger(0), kgo.MetadataMinAge(50 * time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
}

func replicasAvoiding(controller int) []int {
	return []int{controller%3 + 1, (controller+1)%3 + 1, controller}
}

// slowest keeps the duration of the slowest send, which is the one that went to the dead leader.
type slowest struct{ atomic.Int64 }

func (s *slowest) note(began time.Time) { s.Store(max(s.Load(), int64(time.Since(began)))) }

// oneTest is a test within a benchmark. It collects its cleanups, so that they can be timed too.
type oneTest struct {
	testing.TB
	cleanups []func()
}

func (t *oneTest) Cleanup(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }
func (*oneTest) Log(...any)               {}
func (*oneTest) Output() io.Writer        { return io.Discard }

func crashLeader(b *testing.B, get func(testing.TB) *kafkatest.Cluster, kill func(chaos.Target) chaos.Fault) (whole, failover time.Duration) {
	return crashLeaderThen(b, get, kill, func(_ *kafkatest.Cluster, _ harness.Topic, crash *kafkatest.Active) { crash.Heal() })
}

func crashLeaderThen(
	b *testing.B, get func(testing.TB) *kafkatest.Cluster, kill func(chaos.Target) chaos.Fault, heal func(*kafkatest.Cluster, harness.Topic, *kafkatest.Active),
) (whole, failover time.Duration) {
	began, t, send := time.Now(), &oneTest{TB: b}, &slowest{}
	defer func() {
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
		whole, failover = time.Since(began), time.Duration(send.Load())
	}()
	k := get(t)
	topic := k.CreateTopic(harness.Topic{Placement: [][]int{replicasAvoiding(k.State().Quorum.Leader)}, MinISR: 2})
	publish := fixtures.Publisher(fixtures.Client(t, k, fastRetries...), topic)
	load := k.Produce(topic, func(ctx context.Context, key, value []byte) error {
		defer send.note(time.Now())
		return publish(ctx, key, value)
	})
	load.AwaitMoreAcks(100)
	send.Store(0)
	crash := k.Inject(kill(chaos.LeaderOf(topic, 0)))
	load.AwaitMoreAcks(100)
	heal(k, topic, crash)
	k.Verify(load.Finish(), check.NoLoss, check.NoDuplicates)
	return whole, failover
}

// crashLeader runs the same test on a stock cluster, also at 200 records a second. It does not need the internal topics, so it does not wait for them.
func (c *stockCluster) crashLeader(awaitReturn bool) (failover, back time.Duration) {
	const topic, half = "orders", 100
	controller := c.activeController()
	replicas := replicasAvoiding(controller)
	c.createTopic(controller, topic, replicas)
	var seeds []string
	for _, node := range c.topology.Brokers() {
		seeds = append(seeds, kraft.ObserverListener.Advertised(node))
	}
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		return c.dial(ctx, probe.Broker(1+slices.Index(seeds, address)))
	}
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(seeds...), kgo.Dialer(dial), kgo.DefaultProduceTopic(topic)}, fastRetries...)...)
	must(c.b, err)
	defer client.Close()

	send, pace := &slowest{}, time.NewTicker(5*time.Millisecond)
	defer pace.Stop()
	for i := range 2 * half {
		if <-pace.C; i == half {
			send.Store(0)
			c.kill(replicas[0])
		}
		began := time.Now()
		must(c.b, client.ProduceSync(c.ctx, kgo.StringRecord(strconv.Itoa(i))).FirstErr())
		send.note(began)
	}
	healed := time.Now()
	must(c.b, c.start(replicas[0]))
	if awaitReturn {
		awaitInSync(c.ctx, c.b, c.prober, replicas[1], topic)
		back = time.Since(healed)
	}
	client.AddConsumeTopics(topic)
	for read := 0; read < 2*half; {
		fetches := client.PollFetches(c.ctx)
		must(c.b, fetches.Err())
		for _, record := range fetches.Records() {
			if string(record.Value) != strconv.Itoa(read) {
				c.b.Fatalf("record %d of the stock cluster is %q", read, record.Value)
			}
			read++
		}
	}
	return time.Duration(send.Load()), back
}

func (c *stockCluster) createTopic(controller int, name string, replicas []int) {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: name, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: probe.IDs(replicas)}},
		Configs:           []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: new("2")}},
	}}
	response, err := probe.Ask[*kmsg.CreateTopicsResponse](c.ctx, c.prober, probe.Controller(controller), request)
	must(c.b, err)
	must(c.b, probe.ResponseError(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage))
	for _, broker := range replicas {
		must(c.b, await.For(c.ctx, "the topic", func(ctx context.Context) error {
			metadata, err := c.prober.Metadata(ctx, broker, name)
			if err == nil && len(metadata.Topics[0].Partitions) == 0 {
				return fmt.Errorf("node %d does not know it", broker)
			}
			return err
		}))
	}
}
