package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/runtime/docker"
	"github.com/kraftchaos/kraftchaos/internal/runtime/local"
)

// stockFlags are the JVM flags from kafka-run-class.sh, without remote JMX and GC logs.
var stockFlags = []string{
	"-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
}

const stockLogging = `rootLogger.level=INFO
rootLogger.appenderRef.out.ref=out
appender.out.type=Console
appender.out.name=out
`

// The two JVMs of a stock node.
const (
	storageTool = "kafka.tools.StorageTool"
	server      = "kafka.Kafka"
)

// baseline starts three nodes as a compose file does: each formats its storage in a JVM of its
// own, and then runs with Kafka's flags and settings. The nodes connect directly, and the clock
// starts only after the runtime's site is open; both favour the baseline.
type baseline struct {
	name    string
	runtime runtime.Runtime
	kafka   runtime.Kafka
	// flags returns the JVM flags for a main class.
	flags func(site runtime.Site, main string) []string
}

func stockOn(b *testing.B, name harness.Runtime) baseline {
	cached, err := cache.Open(os.Stderr)
	must(b, err)
	stock := baseline{name: "stock", flags: func(runtime.Site, string) []string { return stockFlags }}
	if name == harness.Docker {
		stock.runtime, err = docker.New(b.Context(), cached)
	} else {
		stock.runtime, err = local.New(b.Context(), cached)
	}
	must(b, err)
	b.Cleanup(stock.runtime.Close)
	stock.kafka, err = stock.runtime.Install(b.Context(), os.Getenv("KRAFTCHAOS_KAFKA"))
	must(b, err)
	return stock
}

// baselinesOn returns two baselines: stock, and stock with a class-data archive for each of its two JVMs, as the official image has.
func baselinesOn(b *testing.B, name harness.Runtime) []baseline {
	stock := stockOn(b, name)
	archived, archives := stock, stock.buildArchives(b)
	archived.name, archived.flags = "archived", func(site runtime.Site, main string) []string {
		archive, err := site.Share(filepath.Join(archives, main))
		must(b, err)
		// The image's script drops Kafka's own flags. With -Xshare:on, an archive that does not fit is an error.
		return []string{"-Xshare:on", "-XX:SharedArchiveFile=" + archive}
	}
	return []baseline{stock, archived}
}

// buildArchives returns a folder with an archive for each main class, built from the classes that the active controller's node loaded.
func (s baseline) buildArchives(b *testing.B) (archives string) {
	archives = b.TempDir()
	s.flags = func(_ runtime.Site, main string) []string {
		return []string{"-XX:DumpLoadedClassList=" + main + ".txt"}
	}
	s.run(b, func(c *stockCluster) {
		must(b, c.prober.AwaitWarm(c.ctx, c.topology.Brokers()))
		node := c.activeController()
		for _, main := range []string{storageTool, server} {
			classes, err := c.site.Agent().Read(dirOf(node) + "/" + main + ".txt")
			must(b, err)
			whole := classes[:bytes.LastIndexByte(classes, '\n')+1]
			must(b, c.site.Agent().Write(agent.File{Path: dirOf(node) + "/classes.txt", Data: whole}))
			must(b, c.runJava(node, "-Xshare:dump", "-XX:SharedClassListFile=classes.txt", "-XX:SharedArchiveFile="+main+".jsa"))
			archive, err := c.site.Agent().Read(dirOf(node) + "/" + main + ".jsa")
			must(b, err)
			must(b, os.WriteFile(filepath.Join(archives, main), archive, 0o644))
		}
	})
	return archives
}

// stockCluster is a baseline's running cluster.
type stockCluster struct {
	b        *testing.B
	ctx      context.Context
	began    time.Time
	kafka    runtime.Kafka
	site     runtime.Site
	topology kraft.Topology
	prober   *probe.Prober
	flags    map[string][]string
	servers  [3]runtime.Process
}

// run calls use once the brokers are up, and returns the time from the first JVM's launch to the end of the clean-up.
func (s baseline) run(b *testing.B, use func(*stockCluster)) (whole time.Duration) {
	ctx, cancel := context.WithTimeout(b.Context(), 3*time.Minute)
	defer cancel()
	site, err := s.runtime.Open(ctx, fmt.Sprint("stock", os.Getpid()), nil)
	must(b, err)
	c := &stockCluster{b: b, ctx: ctx, kafka: s.kafka, site: site, topology: kraft.Topology{Nodes: kraft.Layout(3, 0)}}
	c.prober = probe.New(c.dial)
	defer func() {
		c.prober.Close()
		must(b, site.Close())
		whole = time.Since(c.began)
	}()
	c.flags = map[string][]string{storageTool: s.flags(site, storageTool), server: s.flags(site, server)}

	c.began = time.Now()
	var launches errgroup.Group
	for _, node := range c.topology.Nodes {
		launches.Go(func() error { return c.formatAndStart(node) })
	}
	must(b, launches.Wait())
	must(b, c.prober.AwaitBrokers(ctx, c.topology.Brokers()))
	use(c)
	return whole
}

func dirOf(node int) string    { return fmt.Sprint("node-", node) }
func markerOf(node int) string { return fmt.Sprintf("-Dstock=%d/%d", os.Getpid(), node) }

func (c *stockCluster) dial(ctx context.Context, at probe.Address) (net.Conn, error) {
	return c.site.Dial(ctx, c.site.Subnet().Real(at.Node, at.Listener))
}

func (c *stockCluster) java(node int, arguments ...string) (runtime.Process, error) {
	return c.site.Launch(c.ctx, runtime.Launch{
		Kafka: c.kafka, Dir: dirOf(node), Hosts: c.site.Subnet().DirectHosts(), Output: io.Discard,
		Arguments: append([]string{"-Dlog4j2.configurationFile=log4j2.properties"}, arguments...),
	})
}

func (c *stockCluster) runJava(node int, arguments ...string) error {
	process, err := c.java(node, arguments...)
	if err != nil {
		return err
	}
	if <-process.Done(); process.Exit().Code != 0 {
		return fmt.Errorf("java %v exited with code %d", arguments, process.Exit().Code)
	}
	return nil
}

func (c *stockCluster) formatAndStart(node kraft.Node) error {
	err := c.site.Agent().Write(
		agent.File{Path: dirOf(node.ID) + "/server.properties", Data: kraft.Encode(c.topology.Wiring(node, kraft.Placement{Subnet: c.site.Subnet()}))},
		agent.File{Path: dirOf(node.ID) + "/log4j2.properties", Data: []byte(stockLogging)},
	)
	if err != nil {
		return err
	}
	format := []string{"-Xmx256M", storageTool, "format", "-t", kraft.NamedUUID("stock").String(), "-c", "server.properties"}
	if err := c.runJava(node.ID, slices.Concat(c.flags[storageTool], format)...); err != nil {
		return err
	}
	return c.start(node.ID)
}

func (c *stockCluster) start(node int) (err error) {
	c.servers[node-1], err = c.java(node, slices.Concat(c.flags[server], []string{"-Xmx1G", "-Xms1G", markerOf(node), server, "server.properties"})...)
	return err
}

func (c *stockCluster) kill(node int) {
	must(c.b, c.servers[node-1].Signal(runtime.Kill))
	<-c.servers[node-1].Done()
}

func (c *stockCluster) activeController() int {
	for _, node := range c.topology.Controllers() {
		if quorum, err := c.prober.Quorum(c.ctx, node); err == nil && quorum != nil {
			return node
		}
	}
	c.b.Fatal("the stock cluster has no active controller")
	return 0
}

func (c *stockCluster) memory() (total int64) {
	for _, node := range c.topology.Nodes {
		process, err := c.site.Agent().Inspect(markerOf(node.ID))
		must(c.b, err)
		total += process.Memory
	}
	return total
}
