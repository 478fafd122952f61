package judge_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	. "github.com/kraftchaos/kraftchaos/harness/matchers"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

// Clients do not retry after these errors.
var (
	invalidRecord   = wire.Code(kerr.InvalidRecord.Code)
	commitTooLarge  = wire.Code(kerr.OffsetMetadataTooLarge.Code)
	identifiedSends = workload.FromWire{Identify: workload.JSONPath("id").Identify}
)

// recovery is far longer than a sound client needs. testdata/fatal-error.yaml has it too.
const recovery = 10 * time.Second

// wireRun is one run of the outside program, judged from the wire.
type wireRun struct {
	*kafkatest.Load
	topic   harness.Topic
	process *gexec.Session
	// These are set once the run has finished. logged has the committed values in the topic.
	printed events
	logged  map[string]int
}

func (r *wireRun) printedSoFar() events { return parseEvents(r.process.Out.Contents()) }

// awaitMore waits until the culprit has printed more events of a kind. The load's own counts would include the bystander's.
func (r *wireRun) awaitMore(name string, n int) {
	GinkgoHelper()
	count := func() (count int) {
		for _, e := range r.printedSoFar().named(name) {
			if !strings.Contains(e.Value, bystander) {
				count++
			}
		}
		return count
	}
	Eventually(count).Should(BeNumerically(">=", count()+n), "events named %s", name)
}

func (r *wireRun) stop() {
	GinkgoHelper()
	Eventually(r.process.Terminate()).Should(gexec.Exit(0))
}

// wireMistake is a mistake that the wire shows.
type wireMistake struct {
	mode  string
	topic harness.Topic
	// consumes is whether the mistake is a consumer's. parts are the load's, and by default take sends from the wire.
	consumes bool
	parts    []workload.Part
	steps    func(r *wireRun, mistaken bool)
	caughtBy check.Check
	// verdict returns a pattern for the verdict's summary and details, from the program's own counts.
	verdict func(r *wireRun) string
}

// outsideMistakes plants each mistake in a separate process, on three partitions, beside a sound client.
func outsideMistakes(cluster func() *kafkatest.Cluster) {
	run := func(m wireMistake, mistaken bool) (*wireRun, history.History) {
		k := cluster()
		if m.topic.Placement == nil {
			m.topic.Partitions = partitions
		}
		if m.parts == nil {
			m.parts = []workload.Part{identifiedSends}
		}
		r := &wireRun{topic: k.CreateTopic(m.topic)}
		r.Load = k.Load(r.topic, m.parts...)
		command := exec.CommandContext(k.Context(), programPath(), programArgument, m.mode, strconv.FormatBool(mistaken))
		command.Env = append(os.Environ(), "KRAFTCHAOS_BOOTSTRAP="+strings.Join(k.Bootstrap(), ","), "KRAFTCHAOS_TOPIC="+r.topic.Name)
		var err error
		r.process, err = gexec.Start(command, nil, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { r.process.Kill().Wait(specs.Patience) })

		if m.consumes {
			Eventually(func() events { return r.printedSoFar().named(processed) }).ShouldNot(BeEmpty())
		} else {
			r.awaitMore(sent, 15)
		}
		m.steps(r, mistaken)
		// A producer must have flushed before the final read, and a consumer must run until it has caught up.
		if !m.consumes {
			r.stop()
		}
		h := r.Finish()
		r.stop()
		r.printed, r.logged = r.printedSoFar(), committedValues(k.Read(r.topic))
		return r, h
	}

	planted := func(mistake string, m wireMistake, labels ...Labels) {
		eachRun(mistake, func(name string) {
			It(name+" is caught by "+m.caughtBy.Name, labelled(labels), func() {
				r, h := run(m, true)
				Expect(h).NotTo(Uphold(m.caughtBy))
				Expect(textOf(check.Run(h, m.caughtBy)[0].Finding)).To(MatchRegexp(m.verdict(r)))
			})
			It(name+", once corrected, holds", labelled(labels), func() {
				r, h := run(m, false)
				Expect(h).To(Uphold(m.caughtBy, check.NoLoss, check.NoDuplicates, check.InOrder, check.NoPhantoms, check.NoFailedSends, check.ConsistentOffsets))
				if m.consumes {
					Expect(h).To(Uphold(check.AllConsumed, check.ProcessedInOrder))
				} else {
					Expect(h.Topics[0].Sends).To(HaveLen(len(r.printed.named(sent))))
					Expect(h.Count(history.Acknowledged)).To(Equal(len(r.logged)))
				}
			})
		})
	}

	lost := func(r *wireRun) string {
		acknowledged := r.printed.named(sent).values()
		return fmt.Sprintf(`^%d of %d acknowledged records are missing`, countMissing(acknowledged, r.logged), len(acknowledged))
	}
	repeated := func(r *wireRun) string {
		return fmt.Sprintf(`^%d of %d records are in \S+ more than once`, countRepeated(r.logged), len(r.logged)) + byCulprit
	}
	// refuse answers some of the culprit's requests with an error.
	refuse := func(r *wireRun, api wire.API, code wire.Code, times int) {
		cluster().Inject(chaos.Error(api, code).Client(culprit).Topic(r.topic).Times(times)).AwaitHits(times)
	}

	planted("acks=1 with a zombie leader", wireMistake{
		mode: "acks", caughtBy: check.NoLoss,
		steps: func(r *wireRun, _ bool) {
			k := cluster()
			zombie := k.Inject(chaos.Isolate(chaos.LeaderOf(r.topic, 0)).Traffic(chaos.Controller, chaos.Replication))
			Eventually(k.PollLeader(r.topic, 0)).ShouldNot(Equal(zombie.Node()))
			zombie.Heal()
			k.AwaitHealthy()
			r.awaitMore(sent, 15)
		},
		verdict: func(r *wireRun) string { return lost(r) + byCulprit },
	}, specs.Slow)

	planted("a retry without idempotence after a lost reply", wireMistake{
		mode: "idempotence", caughtBy: check.NoDuplicates, verdict: repeated,
		steps: func(r *wireRun, _ bool) {
			// The bystander loses a reply too.
			for _, client := range []string{culprit, bystander} {
				cluster().Inject(chaos.Drop(wire.Produce).At(chaos.Reply).Client(client).Topic(r.topic).Times(1)).AwaitHits(1)
			}
			r.awaitMore(sent, 15)
		},
	})

	planted("an application that resends after a timeout", wireMistake{
		mode: "resend", caughtBy: check.NoDuplicates, verdict: repeated,
		steps: func(r *wireRun, _ bool) {
			timeouts := len(r.printedSoFar().named(timedOut))
			slow := cluster().Inject(chaos.Hold(wire.Produce).At(chaos.Reply).Client(culprit).Topic(r.topic))
			slow.AwaitHits(1)
			Eventually(func() int { return len(r.printedSoFar().named(timedOut)) }).Should(BeNumerically(">", timeouts))
			slow.Heal()
			r.awaitMore(sent, 15)
		},
	})

	planted("an unclean election", wireMistake{
		mode: "sound", topic: harness.Topic{Placement: [][]int{{1, 2}, {2, 3}, {3, 2}}, MinISR: 1}, caughtBy: check.NoLoss,
		steps: func(r *wireRun, mistaken bool) {
			loseOnlyReplica(cluster(), r.topic, mistaken, func() { r.awaitMore(sent, 15) })
		},
		verdict: func(r *wireRun) string { return lost(r) + `(?s).*\nby .*` + culprit },
	}, specs.Slow)

	// outlast lets a producer that never recovers exceed the limit.
	outlast := func(r *wireRun, mistaken bool) {
		if mistaken {
			r.awaitMore(failed, 1)
			time.Sleep(recovery + time.Second)
		} else {
			r.awaitMore(sent, 15)
		}
	}
	planted("a producer that never finds one partition's new leader", wireMistake{
		mode: "stale-leader", caughtBy: check.RecoversWithin(recovery),
		steps: func(r *wireRun, mistaken bool) {
			cluster().Inject(chaos.MoveLeader(r.topic, 1))
			outlast(r, mistaken)
		},
		verdict: func(*wireRun) string { return `^client shop to \S+ made no progress .* on partition 1` },
	}, specs.Slow)

	planted("a dead producer beside a live one", wireMistake{
		mode: "fatal-error", caughtBy: check.RecoversWithin(recovery),
		steps: func(r *wireRun, mistaken bool) {
			refuse(r, wire.Produce, invalidRecord, 1)
			outlast(r, mistaken)
		},
		verdict: func(*wireRun) string { return `^client shop to \S+ made no progress` },
	}, specs.Slow)

	planted("a send that is given up", wireMistake{
		mode: "give-up", caughtBy: check.NoFailedSends,
		steps: func(r *wireRun, _ bool) {
			refuse(r, wire.Produce, wire.NotEnoughReplicas, 4)
			r.awaitMore(sent, 15)
		},
		verdict: func(r *wireRun) string {
			return fmt.Sprintf(`^%d of %d sends to \S+ were given up`, len(r.printed.named(failed)), len(r.printed)) + byCulprit
		},
	})

	planted("a new client after every error", wireMistake{
		mode: "reconnect", caughtBy: check.Reconnects("", 2),
		steps: func(r *wireRun, _ bool) {
			refuse(r, wire.Produce, invalidRecord, 4)
			r.awaitMore(sent, 15)
		},
		// Each new client replaces several connections.
		verdict: func(*wireRun) string { return `^shop reconnected \d+ times` },
	})

	planted("committing a transaction although a send failed", wireMistake{
		mode: "send-error", caughtBy: check.AtomicTransactions,
		steps: func(r *wireRun, _ bool) {
			cluster().Inject(chaos.Error(wire.Produce, invalidRecord).Client(culprit).Partition(r.topic, 1).Times(1)).AwaitHits(1)
			r.awaitMore(sent, 15)
		},
		verdict: func(r *wireRun) string {
			missing := countMissing(r.printed.named(sent).values(), r.logged)
			return fmt.Sprintf(`^1 of \d+ transactions in \S+ are torn\n.* was committed, and %d of its 3 records can be read`, partitions-missing) + byCulprit
		},
	})

	readers := []workload.Part{workload.Producer{Rate: 50}, workload.FromWire{Consumer: true}}
	planted("a group that stops beside a reader with no group", wireMistake{
		mode: "stop-consuming", consumes: true, parts: readers, caughtBy: check.AllConsumed,
		steps: func(r *wireRun, _ bool) {
			refuse(r, wire.OffsetCommit, commitTooLarge, 1)
			r.AwaitMoreAcks(50)
		},
		// It may have fetched more than it processed, so the counts can differ.
		verdict: func(r *wireRun) string {
			return fmt.Sprintf(`^\d+ of %d records in \S+ were never processed by group %s`, len(r.logged), groupOf(r.topic.Name))
		},
	}, specs.Slow)

	planted("leaving the group after every error", wireMistake{
		mode: "rejoin", consumes: true, parts: readers, caughtBy: check.Rebalances("", 1),
		steps: func(r *wireRun, _ bool) {
			refuse(r, wire.OffsetCommit, commitTooLarge, 3)
			r.awaitMore(processed, 30)
		},
		verdict: func(r *wireRun) string {
			return fmt.Sprintf(`^group %s rebalanced %d times`, groupOf(r.topic.Name), len(r.printed.named(restarted)))
		},
	})

	planted("reading uncommitted records", wireMistake{
		mode: "isolation", consumes: true, parts: []workload.Part{identifiedSends, workload.FromWire{Consumer: true}}, caughtBy: check.AtomicTransactions,
		steps: func(r *wireRun, _ bool) {
			Eventually(func() events { return r.printedSoFar().named(sent) }).Should(HaveLen(upstreamTransactions / 2 * partitions))
			Eventually(func() int {
				printed := r.printedSoFar()
				return countMissing(printed.named(sent).values(), printed.named(processed).values())
			}).Should(BeZero())
		},
		verdict: func(r *wireRun) string {
			aborted := countMissing(r.printed.named(processed).values(), r.logged)
			return fmt.Sprintf(`^%d aborted records of \S+ reached a consumer\n.* reached group %s`, aborted, groupOf(r.topic.Name))
		},
	})
}
