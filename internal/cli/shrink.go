package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/internal/scenario/explore"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

type shrinkFlags struct {
	scenarioFlags
	output, checkName string
	tries, confirm    int
	length            time.Duration
	verbose           bool
}

func (a *app) shrinkCommand() *cobra.Command {
	var f shrinkFlags
	command := &cobra.Command{
		Use:   "shrink FAILURE [-- PROGRAM ARG...]",
		Short: "Reduce a failing schedule to a small scenario that breaks the same promise",
		Long: `Reduce a failing schedule to a small scenario that breaks the same check.

FAILURE is a scenario, or the folder of evidence that explore printed. Faults are removed until no single
one can go. The result is then run on fresh clusters, to say how often it reproduces.
The exit code is 1, as the check is broken, or 3 if it could not be made to break.
The output file always holds the smallest schedule so far. No evidence is kept; run the file for that.`,
		Example: `  kraftchaos shrink artifacts/baseline/20260131T120000
  kraftchaos shrink long.yaml --output small.yaml --tries 3`,
		Run: a.action(func(command *cobra.Command, args []string) error { return a.shrink(command, args, &f) }),
	}
	f.register(command)
	flags := command.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "the `file` to write (default NAME-shrunk.yaml, or with a number if that exists)")
	flags.StringVar(&f.checkName, "check", "", "the `name` of the check that must stay broken (default the first that is)")
	flags.IntVar(&f.tries, "tries", 2, "how often a schedule is run before it counts as harmless")
	flags.IntVar(&f.confirm, "confirm", 5, "how often the result is run")
	flags.DurationVar(&f.length, "for", 30*time.Minute, "try no smaller schedule after this long")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show each run's timeline")
	return command
}

// shrinker holds the state of one shrink command.
type shrinker struct {
	*app
	*shrinkFlags
	ctx    context.Context
	runner runner.Runner
	runs   int
}

var errOutOfTime = errors.New("out of time")

func (a *app) shrink(command *cobra.Command, args []string, f *shrinkFlags) (err error) {
	sources, err := f.split(command, args)
	switch {
	case err != nil:
		return err
	case len(sources) != 1:
		return invalid("name one scenario, or the folder of evidence that explore printed")
	case f.tries < 1 || f.confirm < 1 || f.length <= 0:
		return invalid("--tries, --confirm and --for must be above 0")
	}
	h := &shrinker{app: a, shrinkFlags: f, ctx: command.Context()}
	defer func() { err = errors.Join(err, h.runner.Close()) }()
	original, known, err := h.open(sources[0])
	if err != nil {
		return err
	}
	a.warn(original, f.role())
	failure, broke := known, true
	if _, broken := h.brokenVerdict(known); !broken {
		if failure, broke, err = h.attempt(original, f.tries); err != nil {
			return err
		}
	}
	if !broke {
		a.addOutcome(runner.Inconclusive)
		fmt.Fprintf(a.err, "inconclusive: %s was not broken in %s, so there is nothing to shrink; raise --tries\n", cmp.Or(f.checkName, "a promise"), count(f.tries, "run"))
		return nil
	}
	return h.reduce(command, original, failure)
}

// open loads the scenario. For a bundle it also returns the recorded failure, which saves a run.
func (h *shrinker) open(source string) (s file.Scenario, known runner.Result, err error) {
	var bundle *evidence.Bundle
	if info, statErr := os.Stat(source); statErr == nil && info.IsDir() && !slices.Contains(file.BuiltIns(), source) {
		if bundle, err = readRun(evidence.Read, source); err != nil {
			return s, known, err
		}
		if source = filepath.Join(source, scenarioFile); !exists(source) {
			return s, known, invalid("%s does not exist, as only explore and up save one; name the scenario that was run", source)
		}
	}
	if s, err = h.load(source); err != nil {
		return s, known, err
	}
	if bundle != nil {
		known.History, known.Verdicts = bundle.Last()
		known.Injections = explore.Injections(s, known.History.Faults)
		if h.program == nil && slices.ContainsFunc(known.Verdicts, func(v check.Verdict) bool { return v.Name == runner.ProgramVerdict }) {
			return s, known, invalid("that run judged a program; name it again, after --")
		}
	}
	return s, known, h.validate(source, s)
}

func (h *shrinker) validate(source string, s file.Scenario) error {
	names := []string{"progress", runner.ProgramVerdict}
	for _, c := range s.Checks {
		names = append(names, c.Name())
	}
	from, _ := os.Stat(source)
	to, _ := os.Stat(h.output)
	switch {
	case len(s.Faults()) == 0:
		return invalid("%s injects no fault, so there is nothing to shrink", source)
	case h.checkName != "" && !slices.Contains(names, h.checkName):
		return invalid("--check: %w", errmsg.Unknown("check of this scenario", h.checkName, names))
	case os.SameFile(from, to):
		return invalid("--output would overwrite the scenario itself; name another file")
	case to != nil && to.IsDir(), !exists(filepath.Dir(h.output)):
		return invalid("--output %s cannot be written; name a file in a folder that exists", h.output)
	}
	return nil
}

// brokenVerdict returns the verdict of the chosen check if it is broken. Until a check is chosen, any broken one counts.
func (h *shrinker) brokenVerdict(result runner.Result) (check.Verdict, bool) {
	for _, v := range result.Verdicts {
		if v.Status == check.Broken && (h.checkName == "" || v.Name == h.checkName) {
			return v, true
		}
	}
	return check.Verdict{}, false
}

func (h *shrinker) attempt(s file.Scenario, tries int) (result runner.Result, broke bool, err error) {
	options := h.options(&h.scenarioFlags)
	if options.Discard = true; h.verbose {
		options.Log = h.err
	}
	for try := 0; try < tries && !broke; try++ {
		result = h.runner.Run(h.ctx, s, options)
		if h.runs++; h.ctx.Err() != nil {
			return result, false, context.Cause(h.ctx)
		}
		if !h.runner.Started() {
			return result, false, errors.New(strings.TrimPrefix(strings.TrimSpace(result.Text()), runner.Environment.String()+": "))
		}
		outcome := "held"
		if v, broken := h.brokenVerdict(result); broken {
			outcome, broke = v.Name+" broken", true
		} else if result.Outcome != runner.Held {
			outcome = result.Headline()
		}
		fmt.Fprintf(h.err, "run %d, %s, %s: %s\n", h.runs, count(len(s.Faults()), "fault"), result.Took.Round(time.Second), outcome)
	}
	return result, broke, nil
}

func (h *shrinker) reduce(command *cobra.Command, original file.Scenario, failure runner.Result) error {
	v, _ := h.brokenVerdict(failure)
	h.checkName = v.Name
	original = original.WithOnly(v.Name)
	var suspects [][]int
	if len(v.Marks) > 0 {
		suspects = explore.Suspects(original, failure.Injections, v.Marks[0].At)
	} else if len(failure.Injections) > 0 { // A stall ends the steps, so the last fault came just before it.
		suspects = explore.Suspects(original, failure.Injections, failure.History.End)
	}
	h.output = cmp.Or(h.output, unusedName(original.Name))
	found := shrunk{Promise: v.Name, Before: len(original.Faults()), File: h.output}
	// The file is always the smallest so far, so an interrupt loses nothing.
	saveErr := found.save(original)
	if saveErr != nil {
		return saveErr
	}
	deadline := time.Now().Add(h.length)
	small, err := explore.Shrink(original, suspects, func(s file.Scenario) (bool, error) {
		if time.Now().After(deadline) {
			return false, errOutOfTime
		}
		_, broke, err := h.attempt(s, h.tries)
		return broke, cmp.Or(err, saveErr)
	}, func(s file.Scenario) { saveErr = found.save(s) })
	if found.Minimal = err == nil; errors.Is(err, errOutOfTime) {
		err = nil
	}
	for ; err == nil && found.Runs < h.confirm; found.Runs++ {
		var broke bool
		if err = h.runner.Close(); err == nil {
			_, broke, err = h.attempt(small, 1)
		}
		if err != nil {
			break
		}
		if broke {
			found.Reproduced++
		}
	}
	found.Rerun = h.commandLine(command, "run", h.output)
	err = errors.Join(err, found.save(small))
	h.printResult(found, small)
	return err
}

// shrunk is the result of the shrink command.
type shrunk struct {
	Promise string `json:"check"`
	Before  int    `json:"faultsBefore"`
	After   int    `json:"faults"`
	// Minimal reports whether the search finished.
	Minimal    bool   `json:"minimal"`
	Reproduced int    `json:"reproduced"`
	Runs       int    `json:"runs"`
	File       string `json:"file"`
	Rerun      string `json:"rerun"`
}

func (r shrunk) String() string {
	text := fmt.Sprintf("shrunk from %s to %d; %s was broken in %d of %s on fresh clusters", count(r.Before, "fault"), r.After, r.Promise, r.Reproduced, count(r.Runs, "run"))
	if r.Runs == 0 {
		text = fmt.Sprintf("shrunk from %s to %d; how often that breaks %s is not measured", count(r.Before, "fault"), r.After, r.Promise)
	}
	if !r.Minimal {
		text += "; the search was cut short, so more faults may be unnecessary"
	}
	return text
}

func (r *shrunk) save(s file.Scenario) error {
	r.After = len(s.Faults())
	s.Description = r.String()
	if err := os.WriteFile(r.File, s.SavedAs(r.File).YAML(), 0o644); err != nil {
		return invalid("save the scenario: %w; give --output a writable path", err)
	}
	return nil
}

func (h *shrinker) printResult(found shrunk, small file.Scenario) {
	if found.Reproduced > 0 {
		h.addOutcome(runner.Broken)
	}
	h.addOutcome(runner.Inconclusive)
	if h.json {
		h.printJSON(found)
		return
	}
	var lines []errmsg.Line
	for _, i := range small.Faults() {
		lines = append(lines, errmsg.Line{Label: "fault", Text: string(small.Steps[i].Inject)})
	}
	lines = append(lines, errmsg.Line{Label: "scenario", Text: found.File}, errmsg.Line{Label: "rerun", Text: found.Rerun})
	fmt.Fprint(h.out, h.paint(h.outcome, found.String()+"\n"+errmsg.Table(lines)))
}

var unsafeInFileName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

func unusedName(name string) string {
	stem := strings.Trim(unsafeInFileName.ReplaceAllString(name[:min(len(name), 100)]+"-shrunk", "-"), "-")
	path := stem + ".yaml"
	for n := 2; exists(path); n++ {
		path = fmt.Sprintf("%s-%d.yaml", stem, n)
	}
	return path
}
