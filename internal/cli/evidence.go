package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
)

func (a *app) checkCommand() *cobra.Command {
	var spellings []string
	var asJSON bool
	command := &cobra.Command{
		Use:   "check DIR...",
		Short: "Judge the evidence of a run again, with no cluster",
		Long:  "Judge the evidence of a run again, with no cluster. A folder above several runs stands for them all.",
		Example: `  kraftchaos check artifacts/zombie-leader/20260131T120000
  kraftchaos check artifacts --check no-duplicates --check 'recovers-within 5s'`,
		Args: cobra.MinimumNArgs(1),
		Run: a.does(func(_ *cobra.Command, dirs []string) error {
			checks, errs := make([]check.Check, len(spellings)), make([]error, len(spellings))
			for i, spelt := range spellings {
				checks[i], errs[i] = check.Parse(spelt)
			}
			if err := errors.Join(errs...); err != nil {
				return invalid("%w", err)
			}
			return eachBundle(dirs, func(b *evidence.Bundle) error {
				result := judgeAgain(b, checks)
				a.show(result, asJSON)
				a.conclude(result.Outcome)
				return nil
			})
		}),
	}
	command.Flags().StringArrayVar(&spellings, "check", nil, "apply this `check` in place of the run's own; may be repeated")
	command.Flags().BoolVar(&asJSON, "json", false, "print each result as a line of JSON")
	offer(command, "check", check.Names()...)
	return command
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
	case b.Failure != "" || b.CutOff != "":
		result.Outcome, result.Failure = result.Outcome.Worse(runner.Inconclusive), cmp.Or(b.Failure, "inconclusive: "+b.CutOff)
	case len(result.Verdicts) == 0:
		result.Failure = "inconclusive: the run had no check; name one with --check"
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
		Run: a.does(func(_ *cobra.Command, dirs []string) error {
			return eachBundle(dirs, func(b *evidence.Bundle) error {
				page, err := b.Render()
				if err == nil {
					fmt.Fprintln(a.out, page)
				}
				return err
			})
		}),
	}
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// eachBundle goes on after one that cannot be read.
func eachBundle(dirs []string, use func(*evidence.Bundle) error) error {
	var errs []error
	for _, dir := range dirs {
		for _, found := range bundlesIn(dir) {
			if b, err := evidence.Read(found); err != nil {
				errs = append(errs, invalid("%w", err))
			} else {
				errs = append(errs, use(b))
			}
		}
	}
	return errors.Join(errs...)
}

// bundlesIn looks as deep as bundles lie in a folder of artifacts. With none it returns dir, for Read to say what is wrong.
func bundlesIn(dir string) (dirs []string) {
	for _, pattern := range []string{"manifest.json", "*/manifest.json", "*/*/manifest.json"} {
		manifests, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, manifest := range manifests {
			dirs = append(dirs, filepath.Join(dir, filepath.Dir(manifest)))
		}
	}
	if len(dirs) == 0 {
		return []string{dir}
	}
	return dirs
}
