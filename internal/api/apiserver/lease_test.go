package apiserver_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/api/apiserver"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
	"github.com/kraftchaos/kraftchaos/internal/session"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
)

// The tests share a cluster under this name. With holderVariable set, a copy of the test binary attaches to it instead.
var name = fmt.Sprint("lease-test-", os.Getpid())

const holderVariable = "LEASE_TEST_HOLD"

func TestMain(m *testing.M) {
	if held := os.Getenv(holderVariable); held != "" {
		fmt.Println(holdForever(held))
		os.Exit(1)
	}
	stop, err := apiserver.Share(name, harness.Config{})
	if err == nil {
		m.Run()
		err = stop()
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func holdForever(name string) error {
	ctx := context.Background()
	cluster, err := harness.Attach(ctx, harness.Lease{Name: name, Holder: "the killed test"})
	if err != nil {
		return err
	}
	if _, err := cluster.CreateTopic(ctx, harness.Topic{Name: "orphan"}); err != nil {
		return err
	}
	for _, fault := range []chaos.Fault{chaos.Pause(chaos.StandbyController()), chaos.Hold(wire.Produce), chaos.Kill(chaos.Node(1)).When(chaos.Request, wire.Filter{API: wire.Produce}, 0)} {
		if _, err := chaos.Inject(ctx, cluster, fault); err != nil {
			return err
		}
	}
	fmt.Println("holding")
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// wantClean checks that the cluster works, and has no topics and no faults.
func wantClean(t *testing.T, k *kafkatest.Cluster) {
	t.Helper()
	state := k.State()
	if err := state.Health(); err != nil {
		t.Errorf("it is not healthy: %v", err)
	}
	if i := slices.IndexFunc(state.Partitions, func(p harness.Partition) bool { return !strings.HasPrefix(p.Topic, "__") }); i >= 0 {
		t.Errorf("it still has %s", state.Partitions[i].Name())
	}
	load := k.Load(k.CreateTopic(harness.Topic{}), workload.Producer{})
	load.AwaitMoreAcks(5)
	if h := load.Finish(); len(h.Faults) > 0 {
		t.Errorf("its history has %v", h.Faults)
	}
}

func TestNextLeaseFindsNothingOfTheLast(t *testing.T) {
	var first *kafkatest.Cluster
	t.Run("first", func(t *testing.T) {
		first = kafkatest.Attach(name).Lease(t)
		topic := first.CreateTopic(harness.Topic{Name: "orders"})
		load := first.Load(topic, workload.Producer{}, workload.Consumer{Group: "billing"})
		load.AwaitMoreProcessed(5)
		first.Verify(load.Finish(), check.AllConsumed)
		must(fixtures.Admin(t, first).CreateTopic(t.Context(), 1, 1, nil, "behind-its-back"))(t)
		must(chaos.Inject(t.Context(), first.Harness(), chaos.Kill(chaos.StandbyController())))(t)
	})
	if first.Context().Err() == nil {
		t.Error("the context outlasts its lease")
	}
	if _, err := chaos.Inject(t.Context(), first.Harness(), chaos.Kill(chaos.Node(1))); !errors.Is(err, harness.ErrStopped) {
		t.Errorf("a fault after the lease gave %v", err)
	}
	k := kafkatest.Attach(name).Lease(t)
	if k.Harness().ID() != first.Harness().ID() || k.Name("a") == first.Name("a") {
		t.Error("it must be the same cluster, with other names")
	}
	if groups := must(fixtures.Admin(t, k).ListGroups(t.Context()))(t); len(groups) > 0 {
		t.Errorf("it still has %v", groups.Groups())
	}
	if log := k.Log(1) + k.Harness().Logs()[2]; strings.Contains(log, "Kafka Server started") || strings.Contains(log, "dropped earlier lines") {
		t.Errorf("its logs begin before the lease:\n%s", log)
	}
	if old := k.Harness().Trace(0).Select(wire.Filter{Topic: "orders"}); len(old) > 0 {
		t.Errorf("the owner still keeps %v", old)
	}
	if _, err := chaos.Inject(t.Context(), k.Harness(), chaos.Kill(chaos.Node(1)).FenceNow()); err != nil {
		t.Errorf("with its registration gone from the log, a broker cannot be fenced: %v", err)
	}
	if err := k.Harness().Stop(); err != nil {
		t.Fatal(err)
	}
	k = kafkatest.Attach(name).Lease(t)
	wantClean(t, k)
}

// lines passes on a lease's progress messages.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	select {
	case l <- string(p):
	default:
	}
	return len(p), nil
}

func TestDeadHolderIsCleanedUpAfter(t *testing.T) {
	holder := exec.CommandContext(t.Context(), os.Args[0])
	holder.Env = append(os.Environ(), holderVariable+"="+name)
	must(holder.StdinPipe())(t)
	output := bufio.NewReader(must(holder.StdoutPipe())(t))
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	defer holder.Wait()         //nolint:errcheck // It is killed.
	defer holder.Process.Kill() //nolint:errcheck // It may be dead already.
	if line, _ := output.ReadString('\n'); line != "holding\n" {
		t.Fatalf("the holder said %q", line)
	}

	waiting, giveUp := context.WithCancel(t.Context())
	said := make(lines, 1)
	go func() {
		<-said
		giveUp()
	}()
	want := fmt.Sprintf("waiting for the killed test in process %d", holder.Process.Pid)
	if _, err := harness.Attach(waiting, harness.Lease{Name: name, Join: true, Log: said}); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("beside an exclusive lease, another got %v", err)
	}
	if err := holder.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	wantClean(t, kafkatest.Attach(name).Lease(t))
}

func TestJoinersShare(t *testing.T) {
	k := kafkatest.Attach(name).Join(t)
	kept := k.CreateTopic(harness.Topic{Name: k.Name("orders")})
	var gone harness.Topic
	t.Run("beside it", func(t *testing.T) {
		other := kafkatest.Attach(name).Join(t)
		gone = other.CreateTopic(harness.Topic{Name: other.Name("orders")})
		_, err := chaos.Inject(t.Context(), other.Harness(), chaos.Kill(chaos.Node(1)))
		if !errors.Is(err, harness.ErrInvalid) || !strings.Contains(err.Error(), "use Lease") {
			t.Errorf("a fault among sharers gave %v", err)
		}
		_, err = harness.Attach(t.Context(), harness.Lease{Name: name, Holder: t.Name()})
		if !errors.Is(err, harness.ErrInvalid) || !strings.Contains(err.Error(), "would wait forever") {
			t.Errorf("a lease within a lease gave %v", err)
		}
	})
	err := k.Harness().Await(t.Context(), "only the ended test's topic to go", func(state harness.State) error {
		if len(state.Topic(gone.Name)) > 0 || len(state.Topic(kept.Name)) == 0 {
			return errors.New(state.String())
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestWatchedTrafficWaitsForTheHolder(t *testing.T) {
	k := kafkatest.Attach(name).Lease(t)
	topic := k.CreateTopic(harness.Topic{})
	var seen []string
	stop := control.ViewOf(k.Harness()).Watch(tap.Watcher{Topic: topic.Name, Produced: func(_ wire.Exchange, _ wire.Partition, records []*kgo.Record) {
		stored, err := k.Harness().Read(t.Context(), topic.Name)
		seen = append(seen, fmt.Sprintf("%q after %d, %v", records[0].Value, len(stored.Records), err))
	}})
	publish := fixtures.Publisher(fixtures.Client(t, k), topic)
	for _, value := range []string{"a", "\xff"} {
		if err := publish(t.Context(), nil, []byte(value)); err != nil {
			t.Error(err)
		}
	}
	if stop(); !slices.Equal(seen, []string{`"a" after 0, <nil>`, `"\xff" after 1, <nil>`}) {
		t.Errorf("the watcher must see each record before the broker does, and saw %v", seen)
	}
}

func TestCheckingTrafficLeavesATriggerArmed(t *testing.T) {
	k := kafkatest.Attach(name).Lease(t)
	topic := k.CreateTopic(harness.Topic{})
	// The request matches both faults at once, but reaches the trigger only when the hold is healed.
	hold := k.Inject(chaos.Hold(wire.Produce))
	move := must(chaos.Inject(t.Context(), k.Harness(), chaos.MoveLeader(topic, 0).When(chaos.Request, wire.Filter{API: wire.Produce}, 0)))(t)
	fixtures.Client(t, k).Produce(k.Context(), &kgo.Record{Topic: topic.Name}, nil)
	hold.AwaitHits(1)
	if err := move.CheckTraffic(); !errors.Is(err, chaos.ErrNoTraffic) {
		t.Errorf("before the trigger fired, the check gave %v", err)
	}
	hold.Heal()
	if err := errors.Join(move.AwaitHits(t.Context(), 1), move.CheckTraffic()); err != nil {
		t.Error(err)
	}
}

func TestWholeClusterCrossesTheSocket(t *testing.T) {
	artifacts := t.TempDir()
	t.Setenv(session.ArtifactsVariable, artifacts)
	t.Setenv(session.KeepVariable, "1")
	t.Run("lease", func(t *testing.T) {
		k := kafkatest.Attach(name).Lease(t)
		topic := k.CreateTopic(harness.Topic{})
		load := k.Load(topic, workload.FromWire{}, workload.Consumer{})
		move := k.Inject(chaos.MoveLeader(topic, 0).When(chaos.Reply, wire.Filter{API: wire.Produce}, 0))
		if move.Hits() != 0 || len(move.Nodes()) > 0 {
			t.Error("the trigger fired unasked")
		}
		publish := fixtures.Publisher(fixtures.Client(t, k, kgo.ClientID("shop"), kgo.MetadataMinAge(50*time.Millisecond)), topic)
		before := k.Now()
		for i := range 3 {
			if err := publish(t.Context(), nil, []byte{byte(i)}); err != nil {
				t.Fatal(err)
			}
		}
		after := k.Now()
		if move.AwaitHits(1); move.Node() != k.Leader(topic, 0) {
			t.Errorf("the fault names node %d, and %d leads", move.Node(), k.Leader(topic, 0))
		}
		h := load.Finish()
		k.Verify(h, check.NoLoss, check.NoDuplicates, check.AllConsumed, check.RefreshAndRetry(check.Refresh{Filter: wire.Filter{Client: "shop"}}))
		sent := h.Wire.Select(wire.Filter{API: wire.Produce})
		if h.Count(history.Acknowledged) != 3 || sent[0].Sent < before || sent[len(sent)-1].Sent > after {
			t.Errorf("3 sends between %s and %s show as %v and %v", before, after, h.Topics[0].Sends, sent)
		}

		unmet := must(chaos.Inject(t.Context(), k.Harness(), chaos.Drop(wire.EndTxn)))(t)
		soon, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		for _, err := range []error{unmet.AwaitHits(soon, 1), unmet.CheckTraffic(), unmet.Heal(t.Context())} {
			if !errors.Is(err, chaos.ErrNoTraffic) {
				t.Errorf("a fault that nothing met gave %v", err)
			}
		}
		if unmet.InForce() || unmet.Heal(t.Context()) != nil {
			t.Error("a heal must end the fault, and may be repeated")
		}
		if _, err := k.Harness().Log(9); !errors.Is(err, harness.ErrInvalid) || !strings.Contains(k.Log(1), topic.Name) {
			t.Errorf("the logs are not those of nodes 1 to 3: %v", err)
		}
		if must(k.Harness().Usage(1))(t).Memory == 0 || len(k.Features()) == 0 {
			t.Error("it has no usage or no features")
		}
		if !testing.Short() && !strings.Contains(k.RunTool(harness.Tool{Name: "kafka-topics", Args: []string{"--bootstrap-server", "{bootstrap}", "--list"}}).Output, topic.Name) {
			t.Error("the tool does not list the topic")
		}
	})
	pages, _ := filepath.Glob(filepath.Join(artifacts, "*", "*", report.Page))
	if len(pages) != 1 {
		t.Fatalf("the reports are %v", pages)
	}
	h := must(evidence.Read(filepath.Dir(pages[0])))(t).History
	if len(h.Faults) != 2 || h.Wire.Count(wire.Filter{Client: "shop", API: wire.Produce}) < 3 || h.Count(history.Acknowledged) != 3 {
		t.Errorf("the evidence has the faults %v, and %d exchanges", h.Faults, len(h.Wire.Exchanges))
	}
}
