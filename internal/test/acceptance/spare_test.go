//go:build linux

package acceptance

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
)

func processOf(t *testing.T, k *kafkatest.Cluster, node int) agent.Process {
	t.Helper()
	process, err := control.Of(k.Harness()).Inspect(node)
	expectations(t).Expect(err).NotTo(HaveOccurred())
	return process
}

func awaitSpare(t *testing.T, k *kafkatest.Cluster) agent.Process {
	t.Helper()
	var spares []agent.Process
	expectations(t).Eventually(func() (_ []agent.Process, err error) {
		spares, err = control.Of(k.Harness()).InspectSpares()
		return spares, err
	}).Should(HaveLen(1))
	return spares[0]
}

// kafkaThreads returns the kinds of thread that a node has as long as it runs, without their numbers.
func kafkaThreads(process agent.Process) (kinds []string) {
	comesAndGoes := regexp.MustCompile(`^(ReplicaFetcher|C\d Compiler|kafka-scheduler|executor-|pool-)`)
	for _, name := range process.Threads {
		if !comesAndGoes.MatchString(name) {
			kinds = append(kinds, regexp.MustCompile(`\d+`).ReplaceAllString(name, "N"))
		}
	}
	return kinds
}

func TestANodeRestartsInASpare(t *testing.T) {
	g, k := expectations(t), kafkatest.Start(t, harness.Config{})
	nodes, before := control.Of(k.Harness()), k.State().Quorum
	node := before.Leader%3 + 1
	topic := k.CreateTopic(harness.Topic{Placement: [][]int{{node}}})
	g.Expect(fixtures.Client(t, k).ProduceSync(k.Context(), &kgo.Record{Topic: topic.Name, Value: []byte("its own")}).FirstErr()).To(Succeed())
	disk := func() []string {
		return []string{settingOf(t, k, node, "log.dirs"), askOnce[*kmsg.DescribeLogDirsResponse](t, k, node, kmsg.NewPtrDescribeLogDirsRequest()).Dirs[0].Dir}
	}
	cold, coldDisk := processOf(t, k, node), disk()
	g.Expect(nodes.InspectSpares()).To(BeEmpty(), "no node has gone down")

	crash := k.Inject(chaos.Kill(chaos.Node(node)).FenceNow())
	spare, logEnd := awaitSpare(t, k), len(k.Log(node))
	crash.Heal()
	k.AwaitHealthy()
	warm, log := processOf(t, k, node), k.Log(node)[logEnd:]
	g.Expect(warm.ID).To(Equal(spare.ID))

	t.Run("it recovers from its own files", func(t *testing.T) {
		g := expectations(t)
		g.Expect(log).To(MatchRegexp(`Recovering unflushed segment.*` + topic.Name + `|` + topic.Name + `.*Recovering unflushed segment`))
		g.Expect(k.Read(topic)).To(ConsistOf(HaveField("Value", []byte("its own"))))
		g.Expect(disk()).To(Equal(coldDisk))
	})
	t.Run("nothing of the warm-up is left", func(t *testing.T) {
		g := expectations(t)
		g.Expect(strings.Count(log, "Kafka Server started")).To(Equal(1))
		g.Expect(log).NotTo(MatchRegexp(`(?i)(id|node|broker)[= ]%d\b|kraftchaos: warm|spare-\d`, kraft.Throwaway))
		g.Expect(kafkaThreads(warm)).To(ConsistOf(kafkaThreads(cold)))
		g.Expect(warm.Threads).NotTo(ContainElement(ContainSubstring("-%d-", kraft.Throwaway)))
		g.Expect(spare.CPU).To(BeNumerically("<", cold.CPU/4), "the meter of processor time starts after the warm-up")
	})
	t.Run("it can be paused, and dials only its own links", func(t *testing.T) {
		pause := k.Inject(chaos.Pause(chaos.Node(node)))
		expectations(t).Expect(processOf(t, k, node).Stopped).To(BeTrue())
		pause.Heal()
		k.AwaitHealthy()
		connectionsUseTheirLinks(t, k)
	})
	t.Run("its container has its name", func(t *testing.T) {
		onlyOn(t, harness.Docker)
		var names []string
		for _, c := range footprintOf(t, os.Getpid(), t.TempDir()).containers() {
			if strings.Contains(c.Command, " Spare ") && c.State == "running" {
				names = append(names, c.Names[0])
			}
		}
		expectations(t).Expect(names).To(ContainElement(MatchRegexp(`-node-%d-\d+$`, node)))
	})
	t.Run("it shuts down cleanly on SIGTERM", func(t *testing.T) {
		logEnd := len(k.Log(node))
		k.Inject(chaos.Stop(chaos.Node(node)))
		expectations(t).Expect(k.Log(node)[logEnd:]).To(And(ContainSubstring("Terminating process due to signal SIGTERM"), ContainSubstring("shut down completed")))
	})
}

func TestWarmingCostsNoElectionAndNoFencing(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs the machine to itself")
	}
	g, k := expectations(t), kafkatest.Start(t, harness.Config{})
	before := k.State().Quorum
	node, since := before.Leader%3+1, k.Now()
	for range 5 {
		// The outage is short, so the next spare is warmed ahead.
		k.Inject(chaos.Restart(chaos.Node(node)))
		awaitSpare(t, k)
	}
	g.Expect(k.State().Quorum.Epoch).To(Equal(before.Epoch))
	events := fmt.Sprint(k.History().Since(since).Events)
	g.Expect(events).To(And(ContainSubstring("node %d is fenced", node), Not(MatchRegexp(`node [^%d] is fenced`, node))))
}

func TestANodeStartsColdIfItsSpareFails(t *testing.T) {
	onlyOn(t, harness.Local)
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	g, k := expectations(t), kafkatest.Start(t, oneNode)
	taken, err := net.Listen("tcp", control.Of(k.Harness()).Subnet().Real(kraft.Throwaway, kraft.ControllerListener))
	g.Expect(err).NotTo(HaveOccurred())
	defer taken.Close()
	const failed = `(?s)nodes restart in new JVMs from now on, because a spare one failed: it exited with code 1: .*(bind|acceptor)`

	// The heal comes when the throwaway server has begun, so that the node takes a spare that has yet to fail.
	crash := k.Inject(chaos.Kill(chaos.Node(1)))
	g.Eventually(func() string {
		locks, _ := filepath.Glob(filepath.Join(temp, "*", "spare-*", kraft.MetadataDir, ".lock"))
		return fmt.Sprint(locks, k.History().Events)
	}).Should(Or(ContainSubstring(".lock"), MatchRegexp(failed)))
	crash.Heal()
	k.AwaitHealthy()
	g.Expect(fmt.Sprint(k.History().Events)).To(MatchRegexp(failed))
	g.Expect(k.Log(1)).NotTo(ContainSubstring("Address already in use"))
}

func TestANodeStartsColdIfItsImageAddsAnAgent(t *testing.T) {
	onlyOn(t, harness.Docker)
	t.Setenv("DOCKER_HOST", serveSocket(t, engineProxy(t, editCreate("jvm", func(request *container.CreateRequest) {
		request.Env = append(request.Env, "JAVA_TOOL_OPTIONS=-Dcom.sun.management.jmxremote")
	}))))
	k := kafkatest.Start(t, oneNode)
	crash := k.Inject(chaos.Kill(chaos.Node(1)))
	expectations(t).Eventually(func() string { return fmt.Sprint(k.History().Events) }).
		Should(MatchRegexp(`(?s)nodes restart in new JVMs from now on.*an agent would see the throwaway server`))
	crash.Heal()
	k.AwaitHealthy()
}

func TestSomeClustersKeepNoSpare(t *testing.T) {
	onlyOn(t, harness.Local)
	reporter := map[string]string{"metric.reporters": "org.apache.kafka.common.metrics.JmxReporter"}
	for name, c := range map[string]struct {
		cold, folder string
		config       harness.Config
	}{
		"on request":               {"1", "tmp", oneNode},
		"with meters":              {"", "tmp", harness.Config{Brokers: 1, Metrics: true}},
		"with a JVM option":        {"", "tmp", harness.Config{Brokers: 1, JVMOptions: []string{"-Dany=1"}}},
		"with a reporter":          {"", "tmp", harness.Config{Brokers: 1, Settings: reporter}},
		"with a node's reporter":   {"", "tmp", harness.Config{Brokers: 1, NodeSettings: map[int]map[string]string{1: reporter}}},
		"in a folder with a comma": {"", "a,b", oneNode},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name != "with meters" {
				t.Skip("starts a node twice")
			}
			g, temp := expectations(t), filepath.Join(t.TempDir(), c.folder)
			g.Expect(os.Mkdir(temp, 0o700)).To(Succeed())
			t.Setenv("TMPDIR", temp)
			t.Setenv("KRAFTCHAOS_COLD", c.cold)
			kafkatest.Start(t, c.config).Inject(chaos.Restart(chaos.Node(1)))
			g.Expect(footprintOf(t, os.Getpid(), temp).running()).To(And(ContainElement(HaveSuffix(" server.properties")), Not(ContainElement(ContainSubstring(" Spare ")))))
		})
	}
}
