package bench

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kraftchaos/kraftchaos/internal/agent"
	"github.com/kraftchaos/kraftchaos/internal/cache"
	"github.com/kraftchaos/kraftchaos/internal/kraft"
	"github.com/kraftchaos/kraftchaos/internal/probe"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/docker"
	"github.com/kraftchaos/kraftchaos/internal/runtime/local"
)

// stockFlags are those of Kafka's kafka-run-class.sh, without remote JMX and GC logs.
var stockFlags = []string{
	"-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
	"-Dlog4j2.configurationFile=log4j2.properties",
}

const stockLogging = `rootLogger.level=INFO
rootLogger.appenderRef.out.ref=out
appender.out.type=Console
appender.out.name=out
`

func openRuntime(b *testing.B, name string) runtime.Runtime {
	cached, err := cache.Open(os.Stderr)
	must(b, err)
	var opened runtime.Runtime
	if name == "docker" {
		opened, err = docker.New(b.Context(), cached)
	} else {
		opened, err = local.New(b.Context(), cached)
	}
	must(b, err)
	b.Cleanup(opened.Close)
	return opened
}

// startStock starts three nodes as a compose file does: each formats its storage in a JVM of its
// own, and then runs with Kafka's flags and settings. The nodes connect directly, and the clock
// starts only once there is a place to run them; both favour the baseline.
func startStock(b *testing.B, on runtime.Runtime) (whole start, brokersUp time.Duration) {
	ctx, cancel := context.WithTimeout(b.Context(), 3*time.Minute)
	defer cancel()
	kafka, err := on.Install(ctx, os.Getenv("KRAFTCHAOS_KAFKA"))
	must(b, err)
	site, err := on.Open(ctx, fmt.Sprint("stock", os.Getpid()), nil)
	must(b, err)
	defer func() { must(b, site.Close()) }()
	prober := probe.New(func(ctx context.Context, at probe.Address) (net.Conn, error) {
		return site.Dial(ctx, site.Subnet().Real(at.Node, at.Listener))
	})
	defer prober.Close()

	began := time.Now()
	topology := kraft.Topology{Nodes: kraft.Layout(3, 0)}
	var launches errgroup.Group
	for _, node := range topology.Nodes {
		launches.Go(func() error { return launchStock(ctx, site, kafka, topology, node) })
	}
	must(b, launches.Wait())
	must(b, prober.AwaitBrokers(ctx, topology.Brokers()))
	brokersUp = time.Since(began)
	must(b, prober.AwaitWarm(ctx, topology.Brokers()))
	whole.ready = time.Since(began)
	for _, node := range topology.Nodes {
		process, err := site.Agent().Inspect(stockMarker(node))
		must(b, err)
		whole.memory += process.Memory
	}
	return whole, brokersUp
}

func stockMarker(node kraft.Node) string { return fmt.Sprintf("-Dstock=%d/%d", os.Getpid(), node.ID) }

func launchStock(ctx context.Context, site runtime.Site, kafka runtime.Kafka, topology kraft.Topology, node kraft.Node) error {
	dir := fmt.Sprint("node-", node.ID)
	err := site.Agent().Write(
		agent.File{Path: dir + "/server.properties", Data: kraft.Encode(topology.Wiring(node, kraft.Placement{Subnet: site.Subnet()}))},
		agent.File{Path: dir + "/log4j2.properties", Data: []byte(stockLogging)},
	)
	if err != nil {
		return err
	}
	java := func(arguments ...string) (runtime.Process, error) {
		return site.Launch(ctx, runtime.Launch{
			Kafka: kafka, Dir: dir, Hosts: site.Subnet().DirectHosts(), Arguments: slices.Concat(stockFlags, arguments), Output: io.Discard,
		})
	}
	format, err := java("-Xmx256M", "kafka.tools.StorageTool", "format", "-t", kraft.NamedUUID("stock").String(), "-c", "server.properties")
	if err != nil {
		return err
	}
	if <-format.Done(); format.Exit().Code != 0 {
		return fmt.Errorf("the storage tool exited with code %d", format.Exit().Code)
	}
	_, err = java("-Xmx1G", "-Xms1G", stockMarker(node), "kafka.Kafka", "server.properties")
	return err
}
