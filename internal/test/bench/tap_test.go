//go:build linux

package bench

import (
	"context"
	"fmt"
	"net"
	"os"
	goruntime "runtime"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

// BenchmarkTap alternates between a client that dials the broker itself and one that
// goes through the tap and its link, and reports medians.
func BenchmarkTap(b *testing.B) { onEachRuntime(b, measureTap) }

func measureTap(b *testing.B, runtime harness.Runtime) {
	cluster, err := harness.Start(b.Context(), harness.Config{Brokers: 1, Runtime: runtime})
	must(b, err)
	defer func() { must(b, cluster.Stop()) }()
	topic, err := cluster.CreateTopic(b.Context(), harness.Topic{})
	must(b, err)
	open := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.Bootstrap()...), kgo.DefaultProduceTopic(topic.Name),
			kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))...)
		must(b, err)
		b.Cleanup(client.Close)
		return client
	}
	dial, broker := new(net.Dialer).DialContext, control.Of(cluster).Subnet().Real(1, kraft.ClientListener)
	if runtime == harness.Docker {
		dial = dialInSidecar(b, cluster)
	}
	tapped, direct := open(), open(kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) { return dial(ctx, network, broker) }))
	// On the docker runtime this client crosses the attach stream, but neither the tap nor a link.
	untapped := open(kgo.Dialer(func(ctx context.Context, _, _ string) (net.Conn, error) {
		return control.Of(cluster).Dial(ctx, probe.Address{Node: 1, Listener: kraft.ClientListener})
	}))

	value := make([]byte, 1000)
	throughput := func(client *kgo.Client) float64 {
		const records = 50_000
		began, sent := time.Now(), kgo.AbortingFirstErrPromise(client)
		for range records {
			client.Produce(b.Context(), &kgo.Record{Value: value}, sent.Promise())
		}
		must(b, sent.Err())
		return float64(records*len(value)) / 1e6 / time.Since(began).Seconds()
	}
	roundTrip := func(client *kgo.Client) float64 {
		began := time.Now()
		must(b, client.ProduceSync(b.Context(), &kgo.Record{Value: value}).FirstErr())
		return time.Since(began).Seconds() * 1000
	}
	// compare discards the first half of its measurements, while the broker warms up.
	compare := func(other *kgo.Client, turns int, measure func(*kgo.Client) float64) (ofTapped, ofOther float64) {
		var first, second []float64
		for range 2 * turns {
			first, second = append(first, measure(tapped)), append(second, measure(other))
		}
		return median(first[turns:]), median(second[turns:])
	}
	for b.Loop() {
		tappedRate, directRate := compare(direct, 5, throughput)
		tappedTrip, directTrip := compare(direct, 2000, roundTrip)
		b.ReportMetric(tappedRate, "tapped-MB/s")
		b.ReportMetric(directRate, "direct-MB/s")
		b.ReportMetric(tappedRate/directRate, "of-the-throughput")
		b.ReportMetric(directTrip, "direct-ms")
		b.ReportMetric(tappedTrip-directTrip, "ms-added")
		if runtime == harness.Docker {
			tappedRate, untappedRate := compare(untapped, 5, throughput)
			b.ReportMetric(tappedRate/untappedRate, "of-the-attach-stream")
		}
	}
	b.ReportMetric(0, "ns/op")
}

// dialInSidecar dials from the nodes' own network namespace, with no proxy at all. That needs root on the engine's machine.
func dialInSidecar(b *testing.B, cluster *harness.Cluster) func(ctx context.Context, network, address string) (net.Conn, error) {
	engine, err := client.New(client.FromEnv)
	must(b, err)
	defer engine.Close()
	network, err := cluster.Network()
	must(b, err)
	// The sidecar is named after its network.
	sidecar, err := engine.ContainerInspect(b.Context(), network.Name, client.ContainerInspectOptions{})
	must(b, err)
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", sidecar.Container.State.Pid))
	if err != nil {
		b.Skip("a direct connection needs root on the engine's machine: ", err)
	}
	b.Cleanup(func() { _ = namespace.Close() })
	return func(ctx context.Context, network, address string) (connection net.Conn, err error) {
		var dialling errgroup.Group
		dialling.Go(func() (err error) {
			// The thread stays locked, so it ends with this goroutine and nothing else runs in that namespace.
			goruntime.LockOSThread()
			if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
				connection, err = new(net.Dialer).DialContext(ctx, network, address)
			}
			return err
		})
		err = dialling.Wait()
		return connection, err
	}
}
