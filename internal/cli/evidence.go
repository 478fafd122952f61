package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

func (a *app) checkCommand() *cobra.Command {
	var spellings []string
	var asJSON bool
	command := &cobra.Command{
		Use:   "check DIR...",
		Short: "Judge the evidence of a run again, with no cluster",
		Long:  "Judge the evidence of a run again, with no cluster. Every run in or below each DIR is judged.\nA test that failed although no check did is inconclusive.",
		Example: `  kraftchaos check artifacts/zombie-leader/20260131T120000
  kraftchaos check artifacts --check no-duplicates --check 'recovers-within 5s'`,
		Args: cobra.MinimumNArgs(1),
		Run: a.action(func(command *cobra.Command, dirs []string) error {
			checks, errs := make([]check.Check, len(spellings)), make([]error, len(spellings))
			for i, spelt := range spellings {
				checks[i], errs[i] = check.Parse(spelt)
			}
			if err := errors.Join(errs...); err != nil {
				return invalid("%w", err)
			}
			if err := a.startJUnit(dirs...); err != nil {
				return err
			}
			return errors.Join(a.checkAll(command.Context(), dirs, checks, asJSON), a.saveJUnit())
		}),
	}
	command.Flags().StringArrayVar(&spellings, "check", nil, "apply this `check` in place of the run's own; may be repeated")
	command.Flags().BoolVar(&asJSON, "json", false, "print each result as a line of JSON")
	command.Flags().StringVar(&a.junit, "junit", "", "also write the results to a `file` as JUnit XML")
	completeWith(command, "check", check.Names()...)
	return command
}

// checkAll goes on after a run that cannot be read.
func (a *app) checkAll(ctx context.Context, dirs []string, checks []check.Check, asJSON bool) error {
	runs, err := findRuns(dirs)
	for i := 0; i < len(runs) && ctx.Err() == nil; i++ {
		b, readErr := readRun(evidence.Read, runs[i])
		if readErr != nil {
			if err = errors.Join(err, readErr); asJSON {
				a.show(runner.Result{Name: runs[i], Outcome: runner.Invalid, Failure: readErr.Error()}, true)
			}
			continue
		}
		if b.CutOff != "" && !b.Partial() {
			fmt.Fprintf(a.err, "note: %s: %s, which affects no verdict\n", errmsg.Printable(b.Dir), errmsg.Printable(b.CutOff))
		}
		result := judgeAgain(b, checks)
		a.show(result, asJSON)
		a.addOutcome(result.Outcome)
		a.record(result)
	}
	return err
}

func judgeAgain(b *evidence.Bundle, checks []check.Check) runner.Result {
	result := runner.Result{Name: b.Name, Failure: b.Failure, Config: harness.Config{Seed: b.Seed, Kafka: b.Kafka, Runtime: harness.Runtime(b.Runtime)}}
	result.History, result.Verdicts = b.Judge(checks...)
	result.Outcome = runner.OfVerdicts(result.Verdicts)
	if page := filepath.Join(b.Dir, report.Page); exists(page) {
		result.Page = page
	}
	switch {
	case strings.HasPrefix(b.Failure, runner.Environment.String()):
		result.Outcome = result.Outcome.Worse(runner.Environment)
	case b.Failure != "" || b.Partial():
		result.Outcome, result.Failure = result.Outcome.Worse(runner.Inconclusive), cmp.Or(b.Failure, "inconclusive: "+b.CutOff)
	case len(result.Verdicts) == 0:
		result.Failure = "inconclusive: the run had no check; name one with --check"
	// up marks every run as failed in order to keep it, and saves a scenario with it.
	case b.FailedOutsideChecks() != "" && (len(b.Judgements) > 0 || !exists(filepath.Join(b.Dir, scenarioFile))):
		result.Outcome, result.Failure = result.Outcome.Worse(runner.Inconclusive), "inconclusive: "+b.FailedOutsideChecks()
	}
	return result
}

func (a *app) reportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "report DIR...",
		Short:   "Render the evidence of a run as a page, and print its path",
		Long:    "Render the evidence of a run as a page, and print its path. It works on a run that was killed, too.",
		Example: "  kraftchaos report artifacts/zombie-leader/20260131T120000",
		Args:    cobra.MinimumNArgs(1),
		Run: a.action(func(_ *cobra.Command, dirs []string) error {
			runs, err := findRuns(dirs)
			for _, dir := range runs {
				err = errors.Join(err, a.render(dir))
			}
			return err
		}),
	}
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func (a *app) render(dir string) error {
	b, err := readRun(evidence.ReadForReport, dir)
	if err != nil {
		return err
	}
	page, err := b.Render()
	if err == nil {
		a.print(keptEvidence{Report: page}, page+"\n")
	}
	return err
}

func readRun(read func(dir string) (*evidence.Bundle, error), dir string) (*evidence.Bundle, error) {
	b, err := read(dir)
	if err != nil {
		return nil, invalid("%w", err)
	}
	return b, nil
}

// findRuns keeps an argument that holds no run in the list, so that reading it says what is wrong.
func findRuns(dirs []string) (runs []string, err error) {
	for _, dir := range dirs {
		found, findErr := evidence.Find(dir)
		if len(found) == 0 {
			found = []string{dir}
		} else if findErr != nil {
			err = errors.Join(err, invalid("search for runs: %w; make the folder readable", findErr))
		}
		runs = append(runs, found...)
	}
	return runs, err
}
