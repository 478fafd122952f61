package reuse_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/session/reuse"
)

func TestAResetDoesNotSitOutTheSessionOfAFencedBroker(t *testing.T) {
	g := NewWithT(t)
	session := map[string]string{"broker.session.timeout.ms": "3600000"}
	cluster, baseline, err := reuse.Start(t.Context(), harness.Config{Brokers: 2, Settings: session, Timeout: time.Minute})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(cluster.Stop()).To(Succeed()) }()

	crash, err := chaos.Inject(t.Context(), cluster, chaos.Kill(chaos.Node(2)).FenceNow())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(crash.Heal(t.Context())).To(Succeed())
	g.Expect(reuse.Reset(t.Context(), cluster, baseline)).To(BeFalse())
	g.Expect(cluster.CreateTopic(t.Context(), harness.Topic{Placement: [][]int{{2, 1}}})).Error().NotTo(HaveOccurred())
}
