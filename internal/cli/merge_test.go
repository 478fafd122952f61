//go:build unix

package cli

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/internal/scenario/explore"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
)

// shard writes the results of a shard whose one round had this verdict.
func (u *user) shard(seeds explore.Seeds, v check.Verdict) {
	attempt := explore.NewAttempt(filepath.Join(u.dir, "results"), file.Scenario{Name: "orders"}, "", nil, explore.Limits{}, seeds)
	round := runner.Result{Config: harness.Config{Seed: seeds.At(0)}, Outcome: runner.OfVerdicts([]check.Verdict{v}), Verdicts: []check.Verdict{v}}
	u.Expect(attempt.Add(round)).To(Succeed())
	u.Expect(attempt.Finish(round.Outcome, nil)).To(Succeed())
}

func TestAJobsIndexSelectsTheShard(t *testing.T) {
	u := newUser(t)
	args := []string{"explore", "--seed=100", "--shards=3", "--rounds=2", "--dry-run"}
	for index, want := range []string{"seed: 100 seed: 103", "seed: 101 seed: 104", "seed: 102 seed: 105"} {
		u.variables = append(u.variables, fmt.Sprint(indexVariable, "=", index))
		u.Expect(strings.Join(regexp.MustCompile(`seed: \d+`).FindAllString(u.run(0, args...), -1), " ")).To(Equal(want))
	}
	for flag, want := range map[string]string{"--shard=1/3": "remove one", "--shards=0": "at least 1", "--shards=100001": "too many", "--results=": "name a folder"} {
		_, said := u.await(u.start(append(args, flag)...), 2)
		u.Expect(said).To(ContainSubstring(want))
	}
	for _, index := range []string{"3", "-1", ""} {
		u.variables = append(u.variables, indexVariable+"="+index)
		_, said := u.await(u.start(args...), 2)
		u.Expect(said).To(And(ContainSubstring(indexVariable+" from 0 to 2"), ContainSubstring("and 3 completions")))
	}
}

func TestMergeNamesWhatIsWrongWithTheShards(t *testing.T) {
	u, held := newUser(t), heldUnseen("no-loss", "", dropped)
	merge := func(code int, counts junitCounts) string {
		t.Helper()
		out, said := u.await(u.start("merge", "results", "--junit=junit.xml"), code)
		u.Expect(u.junit().junitCounts).To(Equal(counts))
		return out + said
	}
	u.Expect(merge(2, junitCounts{Tests: 1, Errors: 1})).To(ContainSubstring("every shard is missing"))

	u.shard(explore.Seeds{First: 1, Shard: 3, Shards: 4}, held)
	u.Expect(merge(3, junitCounts{Tests: 2, Errors: 1})).To(ContainSubstring("no results from shards 1-2, 4 of 4"))
	for shard := 1; shard <= 4; shard++ {
		u.shard(explore.Seeds{First: 1, Shard: shard, Shards: 4}, held)
	}
	u.Expect(merge(0, junitCounts{Tests: 2})).To(And(ContainSubstring("no-loss held: in 4 rounds"), ContainSubstring("duplicate results from shard 3"), ContainSubstring(dropped)))
	u.Expect(u.read("junit.xml")).To(And(ContainSubstring("duplicate results from shard 3"), ContainSubstring(dropped)))

	damaged := u.write("results/shard-1-of-4-damaged.json", "{")
	u.Expect(merge(2, junitCounts{Tests: 3, Errors: 1})).To(ContainSubstring(damaged))
	u.remove("", damaged)

	u.shard(explore.Seeds{First: 9, Shard: 2, Shards: 5}, held)
	u.Expect(merge(2, junitCounts{Tests: 3, Errors: 1})).To(MatchRegexp(`(?s)1 file from another search.*shard-2-of-5-.*from seed 9`))
}

func TestMergeShowsEqualFailuresOnce(t *testing.T) {
	u := newUser(t)
	for shard := 1; shard <= 7; shard++ {
		u.shard(explore.Seeds{First: 101, Shard: shard, Shards: 8}, check.Verdict{Name: "no-loss", Finding: check.Finding{Status: check.Broken, Summary: fmt.Sprint(shard, " missing")}})
	}
	u.Expect(u.run(1, "merge", "results", "--junit=junit.xml")).To(And(
		HavePrefix("orders: no-loss broken: in 7 of 7 rounds\n"), ContainSubstring("and 2 more"), ContainSubstring("no results from shard 8 of 8")))
	u.Expect(u.junit().junitCounts).To(Equal(junitCounts{Tests: 2, Failures: 1, Errors: 1}))
	u.Expect(u.junit().Suites[0].Cases[0].Failure.Text).To(MatchRegexp(`seed 107 +shard 7: 7 missing`))
	u.Expect(firstLine[explore.Merged](u, u.run(1, "merge", "results", "--json"))).To(And(HaveField("Outcome", runner.Broken), HaveField("Missing", []int{8})))
}

func TestAShardThatCannotStartLeavesItsCause(t *testing.T) {
	u := newUser(t)
	u.variables = append(u.variables, "JAVA_HOME="+u.dir)
	u.run(4, "explore", "--runtime=local", "--results=results")
	u.Expect(u.run(4, "merge", "results")).To(HavePrefix("shard 1: environment: "))

	_, said := u.await(u.start("explore", "--runtime=local", "--results", u.write("a-file", ""), "--junit=junit.xml"), 4)
	u.Expect(said).To(And(ContainSubstring("give --results a writable folder"), Not(ContainSubstring("exploring"))))
	u.Expect(u.junit().junitCounts).To(Equal(junitCounts{Tests: 1, Errors: 1}))
}
