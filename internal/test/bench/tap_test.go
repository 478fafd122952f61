package bench

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
)

// BenchmarkTap alternates between a client that dials the broker itself and one that
// goes through the tap and its link, and reports medians. Only the local runtime allows a direct connection.
func BenchmarkTap(b *testing.B) {
	cluster, err := harness.Start(b.Context(), harness.Config{Brokers: 1, Runtime: harness.Local})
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
	tapped, direct := open(), open(kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, control.Of(cluster).Subnet().Real(1, kraft.ClientListener))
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
	compare := func(turns int, measure func(*kgo.Client) float64) (ofTapped, ofDirect float64) {
		var first, second []float64
		for range 2 * turns {
			first, second = append(first, measure(tapped)), append(second, measure(direct))
		}
		return median(first[turns:]), median(second[turns:])
	}
	for b.Loop() {
		tappedRate, directRate := compare(5, throughput)
		tappedTrip, directTrip := compare(2000, roundTrip)
		b.ReportMetric(tappedRate, "tapped-MB/s")
		b.ReportMetric(directRate, "direct-MB/s")
		b.ReportMetric(tappedRate/directRate, "of-the-throughput")
		b.ReportMetric(directTrip, "direct-ms")
		b.ReportMetric(tappedTrip-directTrip, "ms-added")
	}
	b.ReportMetric(0, "ns/op")
}
