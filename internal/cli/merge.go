package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/internal/scenario/explore"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// maxListed keeps a failure on one screen. The JUnit file and --json list every round and file.
const maxListed = 5

func (a *app) mergeCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "merge DIR...",
		Short: "Combine the shards of a search into one verdict",
		Long: `Combine the shards of a search into one verdict.

It reads the files that explore --results wrote in or below each DIR, and needs no cluster. Rounds that broke the
same check are shown together. The search holds only if every shard is there and held.

A seed counts once, however often it ran. If the files come from several searches, the one with the most is merged.`,
		Example: "  kraftchaos merge results --junit search.xml",
		Args:    cobra.MinimumNArgs(1),
		Run:     a.action(func(_ *cobra.Command, dirs []string) error { return a.merge(dirs, asJSON) }),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the result as a line of JSON")
	command.Flags().StringVar(&a.junit, "junit", "", "also write the result to a `file` as JUnit XML")
	return command
}

func (a *app) merge(dirs []string, asJSON bool) error {
	if err := a.startJUnit(dirs...); err != nil {
		return err
	}
	attempts, err := explore.ReadAttempts(dirs...)
	if len(attempts) == 0 {
		err = errors.Join(err, fmt.Errorf("found no %s in %q, so every shard is missing; name the folder that explore got as --results", explore.AttemptPattern, dirs))
		return errors.Join(invalid("%w", err), a.saveJUnit())
	}
	merged := explore.Merge(attempts)
	if err != nil {
		err, merged.Outcome = invalid("%w", err), merged.Outcome.Worse(runner.Invalid)
	}
	a.addOutcome(merged.Outcome)
	for _, result := range mergedResults(merged, merged.Rounds.Rounds()+len(merged.Foreign)) {
		a.record(result)
	}
	if asJSON {
		a.printJSON(merged)
	} else {
		for _, result := range mergedResults(merged, maxListed) {
			a.show(result, false)
		}
		fmt.Fprintln(a.out, a.paint(merged.Outcome, fmt.Sprintf("%s: %d of %s explored %s with %s: %d held, %d broken, %d undecided",
			merged.Outcome, merged.Search.Shards-len(merged.Missing), count(merged.Search.Shards, "shard"), count(merged.Rounds.Rounds(), "round"),
			count(merged.Rounds.Faults, "fault"), merged.Rounds.Held, merged.Rounds.Broken, merged.Rounds.Undecided)))
	}
	return errors.Join(err, a.saveJUnit())
}

// mergedResults returns a result for each broken check, one for the other checks, and one for each problem with the shards.
// Each lists at most limit rounds or files.
func mergedResults(m explore.Merged, limit int) (results []runner.Result) {
	held := runner.Result{Name: m.Search.Scenario}
	for _, c := range m.Checks {
		v := check.Verdict{Name: c.Name, Promise: c.Promise, Finding: check.Finding{Status: check.Held, Summary: "in " + count(c.Held, "round"), Unseen: c.Unseen}}
		if len(c.Broken) > 0 {
			v.Status, v.Summary, v.Details = check.Broken, fmt.Sprintf("in %d of %s", len(c.Broken), count(m.Rounds.Rounds(), "round")), breachLines(c.Broken, limit)
			results = append(results, runner.Result{Name: m.Search.Scenario, Outcome: runner.Broken, Verdicts: []check.Verdict{v}})
		} else if c.Held > 0 {
			held.Verdicts = append(held.Verdicts, v)
		}
	}
	if len(held.Verdicts) > 0 {
		results = append(results, held)
	}
	if note, ok := repeatedShards(m); ok {
		results = append(results, runner.Result{Name: m.Search.Scenario, Verdicts: []check.Verdict{note}})
	}
	for _, failed := range m.Failed {
		results = append(results, runner.Result{Name: shardList(failed.Shards), Outcome: failed.Outcome, Failure: failed.Failure})
	}
	if len(m.Missing) > 0 {
		results = append(results, runner.Result{Name: "missing shards", Outcome: runner.Inconclusive, Failure: errmsg.New(
			fmt.Errorf("inconclusive: no results from %s of %d", shardList(m.Missing), m.Search.Shards)).
			Try("read the logs of those jobs, or run them again with --shard I/N; in an Indexed Job, shard I has index I-1").Error()})
	}
	if len(m.Foreign) > 0 {
		foreign := errmsg.New(fmt.Errorf("invalid: left out %s from another search", count(len(m.Foreign), "file"))).With("expected", m.Search.String())
		for _, f := range m.Foreign[:min(len(m.Foreign), limit)] {
			foreign = foreign.With(fmt.Sprint("shard ", f.Shard), errmsg.Printable(f.Path)+"\n"+f.Search.String())
		}
		results = append(results, runner.Result{Name: "foreign shards", Outcome: runner.Invalid, Failure: foreign.
			Try("give each search a folder of its own, and all its shards the same scenario, flags, program and kraftchaos").Error()})
	}
	return results
}

// breachLines lists the rounds that broke a check, and then describes the first.
func breachLines(breaches []explore.Breach, limit int) (lines []check.Detail) {
	for i, b := range breaches {
		if i == limit {
			lines = append(lines, check.Detail{Text: fmt.Sprintf("and %d more, which --json and --junit list", len(breaches)-limit)})
			break
		}
		lines = append(lines, check.Detail{Label: fmt.Sprint("seed ", b.Seed), Text: fmt.Sprintf("shard %d: %s\n%s", b.Shard, b.Summary, b.Report)})
	}
	first := breaches[0]
	lines = slices.Concat(lines, first.Details, []check.Detail{{Label: "hint", Text: first.Hint}, {Label: "rerun", Text: first.Rerun}})
	return slices.DeleteFunc(lines, func(line check.Detail) bool { return line.Text == "" })
}

// repeatedShards names the shards that ran more than once. That is no failure, as Kubernetes may start an index twice.
func repeatedShards(m explore.Merged) (v check.Verdict, ok bool) {
	var notes []string
	if len(m.Retried) > 0 {
		notes = append(notes, "retried "+shardList(m.Retried))
	}
	if len(m.Duplicate) > 0 {
		notes = append(notes, "duplicate results from "+shardList(m.Duplicate))
	}
	return check.Verdict{
		Name: "repeated shards", Promise: "a seed counts once, and a broken promise counts in whichever attempt it was found",
		Finding: check.Finding{Status: check.Held, Summary: strings.Join(notes, "; ")},
	}, len(notes) > 0
}

// shardList formats ascending numbers, as in "shards 1-3, 7".
func shardList(shards []int) string {
	if len(shards) == 1 {
		return fmt.Sprint("shard ", shards[0])
	}
	var ranges []string
	for first, i := 0, 1; i <= len(shards); i++ {
		if i < len(shards) && shards[i] == shards[i-1]+1 {
			continue
		}
		text := fmt.Sprint(shards[first])
		if i-1 > first {
			text += fmt.Sprint("-", shards[i-1])
		}
		ranges, first = append(ranges, text), i
	}
	return "shards " + strings.Join(ranges, ", ")
}
