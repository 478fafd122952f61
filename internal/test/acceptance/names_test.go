//go:build linux

package acceptance

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
)

func TestAnImageFindsTheBrokersByName(t *testing.T) {
	onlyOn(t, harness.Docker)
	config := oneNode
	config.Names = true
	image, shared := serviceImage(t), kafkatest.Share(config)
	t.Cleanup(func() { _ = shared.Stop() })
	g, k := expectations(t), shared.Lease(t)
	run, caching := newAppRun(t, k), serviceOf(image, "-resolve-once")
	if isPodman(t) {
		g.Expect(run.Start(t.Context(), caching)).Error().To(And(MatchError(harness.ErrInvalid), explain("by name on Podman", "use Docker")))
		return
	}
	caching.Name = "caching"
	run.start(t, serviceOf(image))
	run.start(t, caching)
	produces := func(instance string) {
		t.Helper()
		g.Eventually(acksSince(k, instance)).Should(BeNumerically(">", 3))
	}
	produces("service/1")
	produces("caching/1")

	moved := k.Inject(chaos.MoveName(chaos.Node(1)))
	stuck := acksSince(k, "caching/1")
	produces("service/1")
	g.Consistently(stuck, 2*time.Second).Should(BeZero())
	refused := k.Inject(chaos.Refuse(chaos.Node(1)).Traffic(chaos.Client))
	g.Eventually(run.log).Should(gbytes.Say("connection refused"))
	refused.Heal()
	moved.Heal()
	produces("caching/1")

	for answer, complaint := range map[chaos.Answer]string{chaos.NoSuchName: "no such host", chaos.ServerFailure: "server misbehaving", chaos.NoAnswer: "(i/o timeout|server misbehaving)"} {
		produces("service/1")
		failing := k.Inject(chaos.FailName(chaos.Node(1)).Answer(answer))
		g.Eventually(run.log).Should(gbytes.Say(`lookup broker-1\.kraftchaos\.test.*` + complaint))
		failing.AwaitHits(1)
		failing.Heal()
	}
	produces("service/1")
}
