package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/session"
	"github.com/kraftchaos/kraftchaos/internal/session/reuse"
)

// Stage plays scenarios that describe the same cluster, and starts another only when the last cannot be
// made as good as new. The zero value is ready for use. Close it at the end.
type Stage struct {
	cluster  *harness.Cluster
	baseline reuse.Baseline
	plays    int
	// soiled marks a cluster that a run has changed for good, or left in doubt.
	soiled bool
}

// mostPlays bounds what a cluster's timeline and trace accumulate.
const mostPlays = 20

// passing are the faults of which nothing remains once they are healed, and the topics are deleted.
var passing = strings.Fields(`kill stop pause restart rolling-restart isolate cut-link partition bridge blackhole refuse reset latency bandwidth slice flap
	error delay drop hold throttle stale-metadata withhold-metadata cut-client lose-quorum move-leader reassign elect-preferred`)

func leavesTraces(step file.Step) bool {
	words := strings.Fields(string(step.Inject))
	return len(words) > 0 && (!slices.Contains(passing, words[0]) || slices.ContainsFunc(words, func(word string) bool {
		return strings.HasPrefix(word, "set=") || strings.HasPrefix(word, "kafka=") || strings.HasPrefix(word, "disk=")
	}))
}

// Play plays a valid scenario.
func (s *Stage) Play(ctx context.Context, scenario file.Scenario, options Options) (result Result) {
	defer func(began time.Time) { result.Took = time.Since(began) }(time.Now())
	config := scenario.Config()
	config.Log, config.Progress = options.Log, options.Progress
	fresh := s.cluster == nil || s.soiled || s.plays >= mostPlays || !s.reset(ctx)
	if fresh {
		err := s.Close()
		if err == nil {
			s.cluster, s.baseline, err = reuse.Start(ctx, config)
		}
		if err != nil {
			result = Result{Name: scenario.Name, Config: config}
			if result.fail(cmp.Or(context.Cause(ctx), err)); ctx.Err() == nil {
				result.Page, result.Unkept = session.KeepFailedStart(config, options.trial(scenario), err)
			}
			return result
		}
	}
	result = perform(ctx, s.cluster, fresh, scenario, options)
	s.plays++
	s.soiled = result.Failure != "" || slices.ContainsFunc(scenario.Steps, leavesTraces) || !endsHealed(scenario)
	return result
}

func endsHealed(s file.Scenario) bool {
	for _, step := range slices.Backward(s.Steps) {
		if step.Inject != "" || step.Heal == file.All {
			return step.Inject == ""
		}
	}
	return true
}

// Started reports whether the stage has a cluster.
func (s *Stage) Started() bool { return s.cluster != nil }

// Close stops the cluster. The next Play starts another.
func (s *Stage) Close() error {
	cluster := s.cluster
	if *s = (Stage{}); cluster == nil {
		return nil
	}
	return cluster.Stop()
}

// resetLimit is about what a new cluster costs on a slow machine.
const resetLimit = 20 * time.Second

// reset reports whether the cluster is as good as new. The next run would have to wait for the dead members of a group that remains.
func (s *Stage) reset(ctx context.Context) bool {
	ctx, cancel := await.Within(ctx, resetLimit)
	defer cancel()
	if s.cluster.AwaitHealthy(ctx) != nil {
		return false
	}
	groupsRemain, err := reuse.Reset(ctx, s.cluster, s.baseline)
	return err == nil && !groupsRemain
}
