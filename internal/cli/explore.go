package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/checks/unseen"
	"github.com/kraftchaos/kraftchaos/internal/scenario/explore"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

const (
	seedVariable = "KRAFTCHAOS_SEED"
	// indexVariable is set by Kubernetes in each pod of an Indexed Job, and counts from 0.
	indexVariable = "JOB_COMPLETION_INDEX"
	// defaultBase is the scenario that is explored if none is named.
	defaultBase = "baseline"
)

type exploreFlags struct {
	scenarioFlags
	limits                     explore.Limits
	length                     time.Duration
	rounds, shards             int
	shard, results             string
	keepGoing, dryRun, verbose bool
	crashPoints                bool
}

func (a *app) exploreCommand() *cobra.Command {
	var f exploreFlags
	command := &cobra.Command{
		Use:   "explore [SCENARIO] [-- PROGRAM ARG...]",
		Short: "Try generated fault schedules until a promise breaks",
		Long: `Try generated fault schedules until a promise breaks.

Each round takes the cluster, topics, workload and checks of SCENARIO (default ` + defaultBase + `), and replaces its
steps by bursts of faults. After each burst every fault is healed, and the clients have to recover. A round's seed
decides its schedule, and the next round has the next seed. If the scenario has apps, half of the faults strike those.
Faults are 0.5 to 6 seconds apart, or three times that with Kafka's own timers. With racks, some take a whole rack.

With --crash-points there is no schedule. Each app is killed just before the broker sees each kind of request that it
uses, and just before it sees the reply. A broken promise names the point.`,
		Example: `  kraftchaos explore --for 10m
  kraftchaos explore ledger.yaml --crash-points
  kraftchaos explore orders.yaml --faults kill,partition --at-once 2 --lose-quorum
  kraftchaos explore --seed 1000 --shard 2/4 --rounds 20 -- ./producer {bootstrap} {topic}
  kraftchaos explore --seed 1000 --shards 100 --for 1h --results /results`,
		Run: a.action(func(command *cobra.Command, args []string) error { return a.explore(command, args, &f) }),
	}
	f.register(command)
	flags := command.Flags()
	flags.Uint64Var(&f.seed, "seed", 0, "the first round's `number` (default $"+seedVariable+", or a random one)")
	flags.DurationVar(&f.length, "for", 0, "begin no round after this long (default 5m, unless --rounds is given)")
	flags.IntVar(&f.rounds, "rounds", 0, "stop after this many rounds")
	flags.StringVar(&f.shard, "shard", "1/1", "as job `I/N`, take every N-th seed; needs --seed")
	flags.IntVar(&f.shards, "shards", 0, "in an Indexed Job of `N` pods, be the shard that $"+indexVariable+" selects; needs --seed")
	flags.StringVar(&f.results, "results", "", "also write this shard's results into a `folder`, for merge")
	flags.StringSliceVar(&f.limits.Kinds, "faults", nil, "choose only among these `kinds`: "+strings.Join(explore.Kinds(), ", "))
	flags.IntVar(&f.limits.Faults, "per-round", 4, "the number of faults in a round")
	flags.IntVar(&f.limits.AtOnce, "at-once", 2, "the most faults active at the same time")
	flags.BoolVar(&f.limits.LoseQuorum, "lose-quorum", false, "allow faults that leave no majority of the controllers")
	flags.DurationVar(&f.limits.Recovery, "recovery", time.Minute, "how long clients have to make progress after each burst")
	flags.BoolVar(&f.crashPoints, "crash-points", false, "kill each app around each kind of request that it makes, in place of schedules")
	flags.BoolVar(&f.keepGoing, "keep-going", false, "go on after a broken promise")
	flags.StringVar(&a.junit, "junit", "", "also write the rounds to a `file` as JUnit XML")
	flags.BoolVar(&f.dryRun, "dry-run", false, "only print the schedules")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show each round's timeline")
	completeWith(command, "faults", explore.Kinds()...)
	return command
}

// maxFaults keeps a round's file within the limits of the format.
const maxFaults = 1000

func (f *exploreFlags) validate(command *cobra.Command) error {
	switch changed := command.Flags().Changed; {
	case changed("for") && f.length <= 0, changed("rounds") && f.rounds < 1:
		return invalid("--for and --rounds must be above 0, or nothing would run")
	case f.limits.Faults < 1 || f.limits.Faults > maxFaults || f.limits.AtOnce < 1:
		return invalid("--per-round is 1 to %d, and --at-once at least 1", maxFaults)
	case f.limits.Recovery < time.Second || f.limits.Recovery > 24*time.Hour:
		return invalid("--recovery %s is out of range; use 1s to 24h", f.limits.Recovery)
	case changed("seed") && f.seed == 0:
		return invalid("seeds start at 1")
	case changed("shards") && changed("shard"):
		return invalid("--shard and --shards both choose the shard; remove one")
	case changed("shards") && f.shards < 1:
		return invalid("--shards is the number of pods, and at least 1")
	case changed("results") && f.results == "":
		return invalid("--results is empty; name a folder")
	case f.rounds == 0 && f.dryRun:
		f.rounds = 1
	case f.rounds == 0:
		f.length = cmp.Or(f.length, 5*time.Minute)
	}
	return nil
}

func (f *exploreFlags) seeds(base file.Scenario) (explore.Seeds, error) {
	seeds := explore.Seeds{First: base.Seed}
	if seeds.First == 0 {
		seeds.First, _ = strconv.ParseUint(os.Getenv(seedVariable), 10, 64) // Loading the scenario has validated it.
	}
	shard, shards, _ := strings.Cut(f.shard, "/")
	seeds.Shard, _ = strconv.Atoi(shard)
	seeds.Shards, _ = strconv.Atoi(shards)
	if f.shards > 0 {
		index, err := strconv.Atoi(os.Getenv(indexVariable))
		if err != nil || index < 0 || index >= f.shards {
			return seeds, invalid("--shards %d needs %s from 0 to %d, and it is %q; give the Job completionMode Indexed and %[1]d completions, or use --shard I/N",
				f.shards, indexVariable, f.shards-1, os.Getenv(indexVariable))
		}
		seeds.Shard, seeds.Shards = index+1, f.shards
	}
	switch {
	case seeds.Shards > explore.MaxShards:
		return seeds, invalid("%d shards are too many; use at most %d", seeds.Shards, explore.MaxShards)
	case seeds.Shard < 1 || seeds.Shard > seeds.Shards:
		return seeds, invalid("--shard %q is not I/N with I from 1 to N, such as 2/4", f.shard)
	case seeds.First == 0 && seeds.Shards > 1:
		return seeds, invalid("jobs can split the seeds only if they start from the same one; add --seed, such as the build's number")
	}
	seeds.First = cmp.Or(seeds.First, 1+rand.Uint64N(999_999))
	return seeds, nil
}

// exploration holds the state of one search.
type exploration struct {
	*exploreFlags
	command *cobra.Command
	source  string
	base    file.Scenario
	seeds   explore.Seeds
	// shown holds the unseen entries and the names of the checks whose summaries a held round has printed.
	shown map[string]bool
}

func (a *app) explore(command *cobra.Command, args []string, f *exploreFlags) error {
	sources, err := f.split(command, args)
	if err = cmp.Or(err, f.validate(command)); err != nil {
		return err
	}
	if f.crashPoints {
		return a.exploreCrashPoints(command, sources, f)
	}
	if len(sources) > 1 {
		return invalid("explore takes one scenario; write -- before a program")
	}
	e := exploration{exploreFlags: f, command: command, source: append(sources, defaultBase)[0], shown: map[string]bool{}}
	if e.base, err = f.load(e.source); err != nil {
		return err
	}
	e.seeds, err = f.seeds(e.base)
	if err = errors.Join(err, f.limits.Validate(e.base, f.role())); err != nil {
		return err
	}
	if a.warn(e.schedule(0), f.role()); f.dryRun {
		for round := range f.rounds {
			a.printScenario(round, e.schedule(round), f.role())
		}
		return nil
	}
	if err := a.startJUnit(e.base.Name); err != nil {
		return err
	}
	attempt := explore.NewAttempt(f.results, e.base, f.role(), f.program, f.limits, e.seeds)
	if err := attempt.Save(); err != nil {
		return errors.Join(err, a.saveJUnit())
	}
	err = a.exploreRounds(command.Context(), e, attempt)
	if command.Context().Err() != nil {
		return err
	}
	return errors.Join(err, attempt.Finish(a.outcome, err))
}

func (e exploration) schedule(round int) file.Scenario {
	return explore.Generate(e.base, e.role(), e.limits, e.seeds.At(round))
}

func (a *app) exploreRounds(ctx context.Context, e exploration, attempt *explore.ShardAttempt) error {
	var shared runner.Runner
	var tally explore.Tally
	var err error
	began := time.Now()
	fmt.Fprintf(a.err, "exploring %s from seed %d\n", errmsg.Printable(e.base.Name), e.seeds.At(0))
	for round := 0; err == nil && (e.rounds == 0 || round < e.rounds) && (e.length == 0 || round == 0 || time.Since(began) < e.length); round++ {
		var result runner.Result
		if result, err = a.exploreRound(ctx, e, &shared, round); ctx.Err() != nil {
			break
		}
		tally.Add(result)
		a.record(result)
		err = errors.Join(err, attempt.Add(result), a.saveJUnit(e.base.Name))
		if !shared.Started() || result.Outcome == runner.Invalid {
			a.addOutcome(result.Outcome)
			break
		}
		if result.Outcome == runner.Broken && !e.keepGoing {
			break
		}
	}
	a.addOutcome(tally.Outcome())
	// An undecided round fails the JUnit file only if it fails the search.
	if a.outcome == runner.Held {
		a.results = slices.DeleteFunc(a.results, func(r runner.Result) bool { return r.Outcome != runner.Held })
	}
	var unfinished []string
	if ctx.Err() != nil {
		a.addOutcome(runner.Inconclusive)
		unfinished = []string{e.base.Name}
	}
	a.showTally(tally, time.Since(began), e.json)
	return errors.Join(err, shared.Close(), a.saveJUnit(unfinished...))
}

func (a *app) exploreRound(ctx context.Context, e exploration, shared *runner.Runner, round int) (runner.Result, error) {
	s, options := e.schedule(round), a.options(&e.scenarioFlags)
	if e.verbose {
		options.Log = a.err
	}
	options.Rerun = func(uint64) string {
		return e.commandLine(e.command, slices.Concat([]string{"explore", e.source, fmt.Sprint("--seed=", s.Seed), "--rounds=1"},
			changedFlags(e.command, "faults", "per-round", "at-once", "lose-quorum", "recovery"))...)
	}
	result := shared.Run(ctx, s, options)
	result.Name, result.Config.Seed = fmt.Sprintf("%s, seed %d", s.Name, s.Seed), s.Seed
	var saved string
	var err error
	if result.Page != "" {
		saved, err = saveBeside(result.Page, s)
	}
	if e.json || result.Outcome != runner.Held {
		a.show(result, e.json)
	} else {
		fmt.Fprintf(a.out, "%s: held in %s, %d acknowledged; %s\n%s", errmsg.Printable(result.Name), result.Took.Round(time.Second),
			result.History.Count(history.Acknowledged), faultKinds(s, result), errmsg.Table(e.caveats(result)))
	}
	if result.Outcome == runner.Broken && saved != "" && !e.json {
		fmt.Fprint(a.out, errmsg.Table([]errmsg.Line{{Label: "shrink", Text: e.commandLine(e.command, "shrink", filepath.Dir(saved))}}))
	}
	return result, err
}

// caveats returns what a held round adds to the earlier ones: each check's first summary, and new unseen entries.
func (e exploration) caveats(result runner.Result) (lines []errmsg.Line) {
	fresh := make([]check.Verdict, len(result.Verdicts))
	for i, v := range result.Verdicts {
		fresh[i].Name, fresh[i].Unseen = v.Name, slices.DeleteFunc(slices.Clone(v.Unseen), func(entry string) bool { return e.shown[entry] })
	}
	for i, unseenLines := range unseen.Lines(fresh) {
		v := result.Verdicts[i]
		if len(unseenLines) > 0 || v.Summary != "" && !e.shown[v.Name] {
			lines = append(append(lines, errmsg.Line{Label: "held", Text: strings.TrimSuffix(v.Name+": "+v.Summary, ": ")}), unseenLines...)
			e.shown[v.Name] = v.Summary != ""
		}
		for _, entry := range v.Unseen {
			e.shown[entry] = true
		}
	}
	if result.EvidenceErr != nil {
		lines = append(lines, errmsg.Line{Label: "evidence", Text: result.EvidenceErr.Error()})
	}
	return lines
}

// faultKinds names the kinds of the faults that were injected.
func faultKinds(s file.Scenario, result runner.Result) string {
	var kinds []string
	for _, injection := range result.Injections {
		kinds = append(kinds, strings.Fields(string(s.Steps[injection.Step].Inject))[0])
	}
	return strings.Join(kinds, ", ")
}

func (a *app) showTally(tally explore.Tally, took time.Duration, asJSON bool) {
	if asJSON {
		a.printJSON(struct {
			Outcome runner.Outcome `json:"outcome"`
			Rounds  explore.Tally  `json:"rounds"`
			Seconds float64        `json:"seconds"`
		}{a.outcome, tally, took.Round(time.Millisecond).Seconds()})
		return
	}
	fmt.Fprintln(a.out, a.paint(a.outcome, fmt.Sprintf("explored %s with %s in %s: %d held, %d broken, %d undecided",
		count(tally.Rounds(), "round"), count(tally.Faults, "fault"), took.Round(time.Second), tally.Held, tally.Broken, tally.Undecided)))
}
