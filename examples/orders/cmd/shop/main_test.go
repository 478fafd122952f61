package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/network"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

// The shop runs unchanged in a container of its own, and is judged by what it puts on the wire.
func TestShopInAContainer(t *testing.T) {
	image := buildContext(t)
	k := kafkatest.StartOrSkip(t, harness.Config{Runtime: harness.Docker})
	topic := k.CreateTopic(harness.Topic{Partitions: 1, Replicas: 3, MinISR: 2})
	load := k.Load(topic, workload.FromWire{Identify: workload.JSONPath("id").Identify})

	kafkaNetwork := k.Network()
	shop, err := testcontainers.Run(t.Context(), "",
		testcontainers.WithDockerfile(testcontainers.FromDockerfile{Context: image}),
		network.WithNetworkName(nil, kafkaNetwork.Name),
		testcontainers.WithEnv(map[string]string{"KAFKA_BROKERS": strings.Join(kafkaNetwork.Bootstrap, ","), "KAFKA_TOPIC": topic.Name}),
	)
	testcontainers.CleanupContainer(t, shop)
	if err != nil {
		t.Fatal(err)
	}
	load.AwaitMoreAcks(20)

	k.Inject(chaos.Drop(wire.Produce).At(chaos.Reply).Times(1)).AwaitHits(1)
	load.AwaitMoreAcks(20)
	crash := k.Inject(chaos.Kill(chaos.LeaderOf(topic, 0)))
	load.AwaitMoreAcks(20)
	crash.Heal()

	if err := shop.Stop(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	k.Verify(load.Finish(), check.NoLoss, check.NoDuplicates, check.RefreshAndRetry(check.Refresh{}))
}

// buildContext returns a folder with the Dockerfile and a static binary, so that the image needs no registry.
func buildContext(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-o", filepath.Join(dir, "shop"), ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	dockerfile, err := os.ReadFile("Dockerfile")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "Dockerfile"), dockerfile, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}
