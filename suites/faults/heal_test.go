package faults_test

import (
	"net"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var _ = Describe("A heal that fails", Ordered, ContinueOnFailure, func() {
	const portTaken = "address already in use"
	var k *kafkatest.Cluster
	specs.Shared(&k, harness.Config{Brokers: 1})
	lastFault := func() history.Fault {
		faults := k.History().Faults
		return faults[len(faults)-1]
	}
	// injectAndTakePort injects a fault that closes the broker's port, and listens there so that a heal cannot open it again.
	injectAndTakePort := func(spelling string) (*chaos.Active, net.Listener) {
		GinkgoHelper()
		broker := specs.Broker(k, 1)
		active, err := chaos.Inject(k.Context(), k.Harness(), specs.Fault("%s", spelling))
		Expect(err).NotTo(HaveOccurred())
		Expect(broker.Ping(k.Context())).NotTo(Succeed())
		Expect(active.AwaitHits(k.Context(), 1)).To(Succeed())
		listener, err := net.Listen("tcp4", k.Bootstrap()[0])
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { _ = listener.Close() })
		return active, listener
	}

	DescribeTable("leaves the fault in force, and a later heal finishes it", func(ctx SpecContext, spelling string) {
		active, listener := injectAndTakePort(spelling)
		for range 2 {
			Expect(active.Heal(ctx)).To(MatchError(ContainSubstring(portTaken)))
			Expect(active.InForce()).To(BeTrue())
			Expect(lastFault().End).To(BeZero())
		}

		Expect(listener.Close()).To(Succeed())
		Expect(active.Heal(ctx)).To(Succeed())
		Expect(active.InForce()).To(BeFalse())
		Expect(lastFault().End).NotTo(BeZero())
		k.AwaitHealthy()
		Expect(specs.Broker(k, 1).Ping(ctx)).To(Succeed())
	},
		Entry(nil, "refuse node:1 traffic=client"),
		Entry(nil, "refuse node:1 traffic=client when=request when.api=Metadata"),
		Entry(nil, "kill node:1"),
	)

	It("after a failed injection is reported, and the fault is not recorded as over", func(ctx SpecContext) {
		active, listener := injectAndTakePort("refuse node:1 traffic=client")
		Expect(active.Heal(ctx)).NotTo(Succeed())

		Expect(chaos.Inject(ctx, k.Harness(), specs.Fault("slice node:1 bytes=16"))).Error().To(MatchError(ContainSubstring("could not be undone")))
		Expect(lastFault()).To(And(HaveField("Spelling", "slice node:1 bytes=16"), HaveField("End", BeZero())))
		Expect(listener.Close()).To(Succeed())
		Expect(active.Heal(ctx)).To(Succeed())
	})
})
