//go:build defects

package defects_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

// This measures processor time and takes a core, so only make test-defects runs it.
var _ = Describe("Q14: a broker without a quorum", func() {
	It("uses a whole core on Kafka 4.2 to 4.4, and idles on 4.0 and 4.1", func() {
		k := specs.Start(harness.Config{Brokers: 1, Controllers: 1, Timers: harness.KafkaTimers})
		coresUsed := func() float64 {
			began := time.Now()
			before, err := k.Harness().Usage(1)
			Expect(err).NotTo(HaveOccurred())
			time.Sleep(specs.Stall) // the measurement period
			after, err := k.Harness().Usage(1)
			Expect(err).NotTo(HaveOccurred())
			cores := (after.CPU - before.CPU).Seconds() / time.Since(began).Seconds()
			AddReportEntry("cores used by the broker", fmt.Sprintf("%.2f", cores))
			return cores
		}
		idle, busy := BeNumerically("<", 0.3), BeNumerically(">", 0.7)
		Eventually(coresUsed).Should(idle)

		outage := k.Inject(chaos.LoseQuorum())
		if specs.Line(k) >= "4.2" {
			Eventually(coresUsed).Should(busy)
		} else {
			Consistently(coresUsed).WithTimeout(3 * specs.Stall).Should(idle)
		}

		outage.Heal()
		k.AwaitHealthy()
		Eventually(coresUsed).Should(idle)
	})
})
