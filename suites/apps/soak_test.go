//go:build soak

package apps_test

import (
	"flag"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures/ginkgokit"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

var (
	runs       = flag.Int("runs", 200, "how often the soak runs")
	threeNodes = ginkgokit.Share(harness.Config{})
)

// watched is a service that runs as a process, under load, with a flow of its own name.
type watched struct {
	service
	app  *kafkatest.App
	flow *kafkatest.Flow
}

func watch(k *kafkatest.Cluster, name string, kind kind) watched {
	in := k.CreateTopic(harness.Topic{Name: k.Name(name), Partitions: 3})
	s := service{Kind: kind, In: in.Name, Group: in.Name, Table: GinkgoT().TempDir() + "/table", Session: 5 * time.Minute}
	spec := s.asProcess(1)
	spec.Name = name
	w := watched{s, k.App(spec), k.Flow(workload.Flow{Name: name, From: workload.Topic(s.In), To: workload.File(s.Table), Within: 2 * time.Second})}
	k.Load(in, workload.Producer{Rate: 50})
	return w
}

// Each run has a correct service and its mistaken twin side by side, so that both meet the same faults.
var _ = Describe("A service that crashes while a leader is down", Label("soak"), func() {
	for run := range *runs {
		It(fmt.Sprint("is judged as its own table shows, in run ", run+1), func() {
			k := threeNodes.Lease(GinkgoTB())
			correct, twin := watch(k, "correct", upserts), watch(k, "twin", commitsFirst)
			awaitArrivals := func() {
				correct.flow.AwaitMoreArrivals(10)
				twin.flow.AwaitMoreArrivals(10)
			}
			awaitArrivals()

			kill := chaos.Kill(chaos.LeaderOf(harness.Topic{Name: correct.In}, run%3))
			if run%2 == 1 {
				kill = kill.FenceNow()
			}
			leader := k.Inject(kill)
			k.AwaitNewLeader(harness.Topic{Name: correct.In}, run%3, leader.Node())
			awaitArrivals()
			for _, w := range []watched{correct, twin} {
				crash := k.Inject(chaos.Kill(w.app.All()).When(chaos.Reply, wire.Filter{API: wire.OffsetCommit}, 0))
				crash.AwaitHits(1)
				crash.Heal()
			}
			leader.Heal()
			awaitArrivals()

			h := k.Finish()
			k.Verify(h, check.InFlow("correct", check.ExactlyOnce))
			lost, repeated := correct.count(k)
			Expect(lost + repeated).To(BeZero())

			verdict := check.Run(h, check.InFlow("twin", check.ExactlyOnce))[0]
			lost, _ = twin.count(k)
			Expect(lost).To(BeNumerically(">", 0), "the crash cost the twin nothing, and its verdict is %v", verdict)
			Expect(verdict.Status).To(Equal(check.Broken), "%v", verdict)
			Expect(verdict.Summary).To(HavePrefix("%d of ", lost))
		})
	}
})
