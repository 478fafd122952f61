package explore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
)

// attempts makes the attempts of a search in two shards, each later than the last.
type attempts struct{ made int }

func (f *attempts) ended(shard int, outcome runner.Outcome, rounds ...Round) ShardAttempt {
	f.made++
	return ShardAttempt{
		ID: fmt.Sprint(f.made), Search: Search{Seed: 1, Shards: 2}, Shard: shard, Began: time.Unix(int64(f.made), 0),
		Finished: true, Outcome: outcome, Rounds: rounds,
	}
}

func (f *attempts) killed(shard int, rounds ...Round) ShardAttempt {
	a := f.ended(shard, runner.Inconclusive, rounds...)
	a.Finished = false
	return a
}

func heldRound(seed uint64) Round {
	return Round{Seed: seed, Faults: 1, Verdicts: []check.Verdict{{Name: "no-loss", Finding: check.Finding{Status: check.Held}}}}
}

func brokenRound(seed uint64, name string) Round {
	return Round{Seed: seed, Outcome: runner.Broken, Faults: 1, Verdicts: []check.Verdict{{Name: name, Finding: check.Finding{Status: check.Broken}}}}
}

func failedRound(seed uint64, failure string) Round {
	return Round{Seed: seed, Outcome: runner.Environment, Failure: failure}
}

func TestMergeDecides(t *testing.T) {
	var f attempts
	first, dead := f.ended(1, runner.Held, heldRound(1)), failedRound(2, "environment: no Java")
	foreign := f.ended(2, runner.Held, heldRound(2))
	foreign.Search.Settings, foreign.Began = "other", time.Time{}
	for name, test := range map[string]struct {
		second                      []ShardAttempt
		outcome                     runner.Outcome
		held                        int
		missing, retried, duplicate []int
	}{
		"all held":            {second: []ShardAttempt{f.ended(2, runner.Held, heldRound(2), heldRound(4))}, held: 3},
		"missing":             {outcome: runner.Inconclusive, held: 1, missing: []int{2}},
		"a copy fills no gap": {second: []ShardAttempt{first}, outcome: runner.Inconclusive, held: 1, missing: []int{2}},
		"foreign":             {second: []ShardAttempt{foreign}, outcome: runner.Invalid, held: 1, missing: []int{2}},
		"killed":              {second: []ShardAttempt{f.killed(2, heldRound(2))}, outcome: runner.Inconclusive, held: 2},
		"environment":         {second: []ShardAttempt{f.ended(2, runner.Environment, dead)}, outcome: runner.Environment, held: 1},
		"a retry that held": {
			second: []ShardAttempt{f.ended(2, runner.Environment, dead), f.killed(2, heldRound(2)), f.ended(2, runner.Held, heldRound(2))},
			held:   2, retried: []int{2},
		},
		"a retry hides no breach": {
			second:  []ShardAttempt{f.killed(2, brokenRound(2, "no-loss")), f.ended(2, runner.Held, heldRound(2))},
			outcome: runner.Broken, held: 1, retried: []int{2},
		},
		"a duplicate counts once": {
			second: []ShardAttempt{f.ended(2, runner.Held, heldRound(2)), f.ended(2, runner.Held, heldRound(2))},
			held:   2, duplicate: []int{2},
		},
		"the worse duplicate decides": {
			second:  []ShardAttempt{f.ended(2, runner.Inconclusive), f.ended(2, runner.Held, heldRound(2))},
			outcome: runner.Inconclusive, held: 2, duplicate: []int{2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, all := NewWithT(t), append(slices.Clone(test.second), first)
			m := Merge(all)
			g.Expect(m.Outcome).To(Equal(test.outcome))
			g.Expect(m.Rounds.Held).To(Equal(test.held))
			g.Expect([][]int{m.Missing, m.Retried, m.Duplicate}).To(Equal([][]int{test.missing, test.retried, test.duplicate}))
			slices.Reverse(all)
			g.Expect(Merge(all)).To(Equal(m))
		})
	}
}

func TestMergeGroupsEqualFailures(t *testing.T) {
	g, f := NewWithT(t), new(attempts)
	m := Merge([]ShardAttempt{
		f.killed(1, brokenRound(1, "in-order"), brokenRound(3, "no-loss")),
		f.ended(1, runner.Broken, brokenRound(1, "no-duplicates"), brokenRound(3, "no-loss")),
		f.ended(2, runner.Broken, brokenRound(2, "no-loss")),
	})
	g.Expect(m.Checks).To(HaveExactElements(
		And(HaveField("Name", "no-loss"), HaveField("Broken", []Breach{{Seed: 2, Shard: 2}, {Seed: 3, Shard: 1}})),
		And(HaveField("Name", "in-order"), HaveField("Broken", HaveLen(1))),
		And(HaveField("Name", "no-duplicates"), HaveField("Broken", HaveLen(1)))))
	g.Expect(m.Rounds).To(Equal(Tally{Broken: 3, Faults: 3}))

	failed := func(one, other string) []FailedShards {
		return Merge([]ShardAttempt{f.ended(1, runner.Environment, failedRound(1, one)), f.ended(2, runner.Environment, failedRound(2, other))}).Failed
	}
	g.Expect(failed("node 1 exited", "node 3 exited")).To(Equal([]FailedShards{{[]int{1, 2}, runner.Environment, "node 1 exited"}}))
	g.Expect(failed("node 1 exited", "the disk is full")).To(HaveLen(2))
}

func TestMergeHoldsOnlyIfEveryShardDidAndNothingBroke(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var f attempts
		var all []ShardAttempt
		held, broken := map[int]bool{}, false
		for range rapid.IntRange(1, 5).Draw(t, "attempts") {
			shard := rapid.IntRange(1, 2).Draw(t, "shard")
			round := rapid.SampledFrom([]Round{heldRound(uint64(shard)), brokenRound(uint64(shard), "no-loss"), failedRound(uint64(shard), "dead")}).Draw(t, "round")
			a := f.ended(shard, round.Outcome, round)
			if rapid.Bool().Draw(t, "killed") {
				a = f.killed(shard, round)
			}
			all, held[shard], broken = append(all, a), held[shard] || a.Outcome == runner.Held, broken || round.Outcome == runner.Broken
		}
		if outcome := Merge(all).Outcome; (outcome == runner.Broken) != broken || (outcome == runner.Held) != (held[1] && held[2] && !broken) {
			t.Fatalf("the outcome is %s", outcome)
		}
	})
}

func TestAnAttemptIsReadBack(t *testing.T) {
	g, dir, base := NewWithT(t), t.TempDir(), baseline(t)
	seeds := Seeds{First: 7, Shard: 1, Shards: 1}
	a := NewAttempt(filepath.Join(dir, "job", "1"), base, "", nil, usual, seeds)
	merged := func() Merged {
		read, err := ReadAttempts(dir, dir)
		g.Expect(err).NotTo(HaveOccurred())
		return Merge(read)
	}
	g.Expect(a.Add(runner.Result{Verdicts: heldRound(7).Verdicts})).To(Succeed())
	g.Expect(merged().Failed).To(HaveExactElements(HaveField("Failure", ContainSubstring("did not finish"))))
	g.Expect(a.Finish(runner.Held, nil)).To(Succeed())
	g.Expect(merged()).To(And(HaveField("Outcome", runner.Held), HaveField("Duplicate", BeEmpty())))
	g.Expect(a.Finish(runner.Held, errors.New("a node would not stop"))).To(Succeed())
	g.Expect(merged().Failed).To(Equal([]FailedShards{{[]int{1}, runner.Environment, "environment: a node would not stop"}}))

	for content, want := range map[string]string{"": "unexpected end", "{}": "not a file that explore", `{"format": 2}`: "newer kraftchaos"} {
		g.Expect(os.WriteFile(filepath.Join(dir, "shard-2-of-2-x.json"), []byte(content), 0o644)).To(Succeed())
		read, err := ReadAttempts(dir)
		g.Expect(err).To(MatchError(And(ContainSubstring("shard-2-of-2-x.json"), ContainSubstring(want))))
		g.Expect(read).To(HaveLen(1))
	}
}

func TestOtherSettingsMakeAnotherSearch(t *testing.T) {
	g, base, seeds := NewWithT(t), baseline(t), Seeds{First: 7, Shard: 1, Shards: 2}
	search := NewAttempt("", base, "", nil, usual, seeds).Search
	g.Expect(NewAttempt("", base, "", nil, usual, Seeds{7, 2, 2}).Search).To(Equal(search))
	smaller := base
	smaller.Checks = base.Checks[1:]
	g.Expect([]*ShardAttempt{
		NewAttempt("", smaller, "", nil, usual, seeds),
		NewAttempt("", base, "", []string{"./producer"}, usual, seeds),
		NewAttempt("", base, "", nil, Limits{Faults: 1}, seeds),
		NewAttempt("", base, "", nil, usual, Seeds{8, 1, 2}),
		NewAttempt("", base, "", nil, usual, Seeds{7, 1, 3}),
	}).To(HaveEach(HaveField("Search", Not(Equal(search)))))

	// --seed sets the scenario's seed, and KRAFTCHAOS_SEED does not.
	base.Seed = 7
	g.Expect(NewAttempt("", base, "", nil, usual, seeds).Search).To(Equal(search))
	t.Setenv("KRAFTCHAOS_KAFKA", "4.0.1")
	g.Expect(NewAttempt("", base, "", nil, usual, seeds).Search).NotTo(Equal(search))
}
