package java_test

import (
	"math"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/test/driver"
)

func cacheSpecs() {
	It("sends straight to each partition's leader, and asks for no more metadata", func() {
		topic, p := k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2}, {2, 3}, {3, 1}}}), producer()
		sendToAll := func() {
			for partition := range topic.Partitions {
				Expect(p.Publish(waitContext(), topic.Name, partition, "a record")).To(Succeed())
			}
		}
		sendToAll()
		Expect(k.History()).To(HaveRequests(p.requests(wire.Metadata), 1, check.Unlimited))

		cached := k.Now()
		for range 5 {
			sendToAll()
		}
		h := k.History().Since(cached)
		Expect(h).To(HaveRequests(p.requests(wire.Metadata), 0, 0))
		Expect(h).To(HaveRequests(p.requests(wire.Produce), 15, 15))
		for _, x := range h.Wire.Select(p.requests(wire.Produce)) {
			Expect(x.Broker).To(Equal(topic.Placement[x.Partitions[0].Number][0]))
		}
	})

	It("keeps metadata for five minutes by default, waits one minute for it, and retries for two minutes", func() {
		p := producer()
		for setting, value := range (driver.Settings{
			"metadata.max.age.ms": "300000", "max.block.ms": "60000", "delivery.timeout.ms": "120000", "retries": strconv.Itoa(math.MaxInt32),
		}) {
			Expect(p.Default(waitContext(), setting)).To(Equal(value), setting)
		}
	})

	It("refreshes at metadata.max.age.ms, and no sooner", func() {
		p := producer("metadata.max.age.ms=400").warm(k.CreateTopic(harness.Topic{}))
		idle := k.Now()
		since := func() history.History { return k.History().Since(idle) }
		Eventually(func() int { return since().Wire.Count(p.requests(wire.Metadata)) }).Should(BeNumerically(">=", 4))
		Expect(since()).To(KeepMetadataRate(p.id, 3))
	})

	It("answers partitionsFor from the cache, even when that is stale", func() {
		topic := k.CreateTopic(harness.Topic{Placement: [][]int{{1, 2}}})
		p := producer().warm(topic)
		k.Inject(chaos.MoveLeader(topic, 0))
		Expect(p.Leaders(waitContext(), topic.Name)).To(Equal([]int{1}))

		Expect(p.publish(topic, "to the stale leader")).To(Succeed())
		Expect(p.Leaders(waitContext(), topic.Name)).To(Equal([]int{2}))
	})
}
