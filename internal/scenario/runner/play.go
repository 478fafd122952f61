// Package runner runs a scenario on a cluster, and judges it.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/scenario/program"
	"github.com/kraftchaos/kraftchaos/internal/session"
)

// Options is what a run needs besides its scenario.
type Options struct {
	// Program is nil unless the user's own program plays Role.
	Program *program.Command
	Role    file.Role
	// Artifacts, Keep and Rerun are those of session.Options.
	Artifacts string
	Keep      bool
	Rerun     func(seed uint64) string
	// Discard keeps no evidence, whatever the outcome.
	Discard bool
	// Log and Progress are those of harness.Config.
	Log, Progress io.Writer
}

// Run plays a valid scenario on a cluster of its own.
func Run(ctx context.Context, s file.Scenario, options Options) Result {
	var stage Stage
	result := stage.Play(ctx, s, options)
	if err := stage.Close(); err != nil {
		result.fail(err)
	}
	return result
}

func (r *Result) fail(err error) {
	r.Outcome, r.Failure = r.Outcome.Worse(OfError(err)), strings.TrimSpace(r.Failure+"\n"+Blame(err))
}

func (o Options) trial(s file.Scenario) session.Options {
	return session.Options{Name: s.Name, Artifacts: o.Artifacts, Keep: o.Keep && !o.Discard, Checks: s.Promises(), Rerun: o.Rerun}
}

// run is one scenario on one cluster.
type run struct {
	scenario file.Scenario
	options  Options
	cluster  *harness.Cluster
	trial    *session.Session
	began    time.Duration
	jobs     []file.Job
	process  *program.Process
	secrets  *program.Folder

	// faults are by step. One that was optional and refused has none.
	faults  map[int]*chaos.Active
	strikes []Strike
	// before is the state that a new leader is new against. The next fault replaces it if it is spent.
	before harness.State
	spent  bool
	// completed is whether every step was taken.
	completed bool
	// findings and asides are verdicts on the run itself. What went wrong comes before the checks, which it may explain, and what held after.
	findings, asides []check.Check
}

func perform(ctx context.Context, cluster *harness.Cluster, fresh bool, s file.Scenario, options Options) Result {
	r := &run{
		scenario: s, options: options, cluster: cluster, trial: session.Begin(cluster, fresh, options.trial(s)),
		began: cluster.Now(), jobs: s.Jobs(options.Role), faults: map[int]*chaos.Active{}, spent: true,
	}
	result := Result{Name: s.Name, Config: cluster.Config()}
	bounded, cancel := await.Either(ctx, cluster.Context())
	defer cancel()
	err := r.play(bounded)
	if err == nil {
		result.History, err = r.finish(bounded)
	}
	r.removeProgram()
	if err = cmp.Or(context.Cause(ctx), err); err == nil {
		result.Verdicts, err = r.trial.Judge(result.History, slices.Concat(r.findings, s.Promises(), r.asides)...)
		result.Outcome = OfVerdicts(result.Verdicts)
	}
	if err != nil {
		result.History = r.trial.History(r.trial.Loads()...)
		result.fail(err)
	}
	result.Strikes = r.strikes
	result.Page, result.Unkept = r.trial.End(result.Outcome != Held && !options.Discard, result.Failure)
	return result
}

// play returns only the errors that leave nothing to judge. Any other ends the steps, and becomes a finding.
func (r *run) play(ctx context.Context) error {
	if err := r.setUp(ctx); err != nil {
		return err
	}
	stepping, stop := r.whileProgramWorks(ctx)
	defer stop()
	doing, err := "the start", r.awaitStarted(stepping)
	for i := 0; err == nil && i < len(r.scenario.Steps); i++ {
		doing = fmt.Sprintf("step %d, %s", i+1, r.scenario.Steps[i])
		err = r.step(stepping, i)
	}
	if r.completed = err == nil; r.completed || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	switch stall, stalled := errors.AsType[*session.Stall](err); {
	case errors.Is(cmp.Or(context.Cause(stepping), err), errProgramFailed): // The program's own verdict says so.
	case stalled:
		r.find(stall.Verdict.Name, stall.Verdict.Promise, stall.Verdict.Finding)
	case errors.Is(err, errUnmet), errors.Is(err, chaos.ErrNoTraffic):
		summary, details, _ := strings.Cut(err.Error(), "\n")
		r.doubt(doing+": "+summary, details)
	default:
		return fmt.Errorf("%s: %w", doing, err)
	}
	// A promise may have been broken by now, and only a whole cluster can show that.
	return r.healAll(ctx, true)
}

func (r *run) setUp(ctx context.Context) error {
	for _, acl := range r.scenario.Cluster.Security.Allow {
		if err := r.cluster.Allow(ctx, acl.ACL()); err != nil {
			return err
		}
	}
	created := map[string]harness.Topic{}
	for _, topic := range r.scenario.Topics {
		var err error
		if created[topic.Name], err = r.trial.CreateTopic(ctx, topic.Topic()); err != nil {
			return err
		}
	}
	for _, job := range r.jobs {
		if _, err := r.trial.Load(ctx, created[job.Topic], job.Parts...); err != nil {
			return err
		}
	}
	return r.startProgram(ctx)
}

func (r *run) find(name, promise string, finding check.Finding) {
	settled := check.Check{Name: name, Promise: promise, NeedsNoLoad: true, Judge: func(history.History) check.Finding { return finding }}
	if finding.Status == check.Held {
		r.asides = append(r.asides, settled)
	} else {
		r.findings = append(r.findings, settled)
	}
}

// doubt records that the steps did not go as written. table is the details of an error.
func (r *run) doubt(summary, table string) {
	finding := check.Finding{Status: check.Inconclusive, Summary: summary}
	for line := range strings.Lines(table) {
		label, text, _ := strings.Cut(strings.TrimSpace(line), "  ")
		finding.Details = append(finding.Details, check.Detail{Label: label, Text: strings.TrimSpace(text)})
	}
	r.find("steps", "every step has its effect", finding)
}

func (r *run) finish(ctx context.Context) (history.History, error) {
	// A producer must have flushed before the final read, and a consumer must run until it has caught up with that.
	if r.options.Role == file.Producer {
		r.stopProgram()
	}
	h, err := r.trial.Finish(ctx, r.trial.Loads()...)
	if r.options.Role == file.Consumer {
		r.stopProgram()
	}
	if errors.Is(err, chaos.ErrNoTraffic) {
		err = nil
		for _, i := range slices.Sorted(maps.Keys(r.faults)) {
			if unmet := r.faults[i].CheckTraffic(); unmet != nil && !r.scenario.Steps[i].Optional {
				summary, details, _ := strings.Cut(unmet.Error(), "\n")
				r.doubt(summary, details)
			}
		}
	}
	h.Faults = slices.DeleteFunc(h.Faults, func(f history.Fault) bool {
		return f.MetNoTraffic && slices.ContainsFunc(r.strikes, func(s Strike) bool {
			return r.scenario.Steps[s.Step].Optional && r.faults[s.Step].Fault().String() == f.Spelling
		})
	})
	if len(h.Faults) == 0 && len(r.scenario.Faults()) > 0 && r.completed {
		r.doubt("none of the faults struck, so nothing was shown", "")
	}
	return h, err
}
