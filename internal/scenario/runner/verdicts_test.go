//go:build unix

package runner

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
)

func TestAProgramIsKnownByItsAddressesWhateverItsClientID(t *testing.T) {
	g := NewWithT(t)
	const impostor = "kraftchaos-consumer"
	result := runOn(t, produce+","+consume, lostReplies, "no-loss", as(file.Producer, "sh", "-c", feeding(t, "-X client.id="+impostor)))
	g.Expect(result.Outcome).To(Equal(Held))
	g.Expect(result.Verdicts[0].Unseen).To(ConsistOf("records that the program dropped before sending"))
	g.Expect(result.History.Wire.Select(wire.Filter{Client: impostor})).To(And(ContainElement(HaveField("API", wire.Produce)), HaveEach(HaveField("App", programApp))))
	g.Expect(result.History.Wire.Select(wire.Filter{Client: impostor + "-*"})).To(HaveEach(HaveField("App", "")))
}

func TestAProgramWithAcksZeroIsJudged(t *testing.T) {
	g := NewWithT(t)
	result := runOn(t, produce, "await: {acks: 20}", "no-loss, no-duplicates, no-failed-sends", as(file.Producer, "sh", "-c", feeding(t, "-X acks=0")))
	g.Expect(result.Outcome).To(Equal(Held))
	g.Expect(result.History.Topics[0].Log.Entries).To(HaveLen(result.History.Count(history.Acknowledged)))
}

func TestAFaultOnAReplacedGroupIsAimedAtTheProgramsOwn(t *testing.T) {
	g := NewWithT(t)
	steps := "{inject: 'drop coordinator:billing api=Fetch times=1'}, await: {hits: 1}, heal: all, await: {processed: 5}"
	result := runOn(t, produce+","+consume, steps, "all-consumed", as(file.Consumer, kcat(t), "-E", "-b", "{bootstrap}", "-X", "auto.offset.reset=earliest", "-G", "ledger", "{topic}"))
	g.Expect(result.Outcome).To(Equal(Held))
	g.Expect(result.History.Faults).To(ConsistOf(HaveField("Scope.Group", "ledger")))
}

func TestCompactionByTheBrokersDefaultIsNoLoss(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	g := NewWithT(t)
	s, err := file.Parse("compacting", []byte(`
version: 1
cluster:
  brokers: 1
  settings: {log.cleanup.policy: compact, log.cleaner.enable: true, log.cleaner.backoff.ms: 100, log.roll.ms: 300, log.cleaner.min.cleanable.ratio: 0.05}
topics: [{name: prices}]
workload: [{produce: {topic: prices, keys: 3}}]
steps: [{await: {acks: 1500}}]
checks: [no-loss]`), "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(Run(t.Context(), s, Options{Artifacts: t.TempDir()}).Headline()).To(MatchRegexp("^no-loss inconclusive: .*compaction"))
}
