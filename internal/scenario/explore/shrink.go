package explore

import (
	"fmt"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
)

// Attempt runs a scenario, and reports whether it broke the check. An error ends the search.
type Attempt func(file.Scenario) (broke bool, err error)

// Shrink removes faults from a scenario for as long as it still breaks a check, until no single fault can be removed.
// suspects are sets of steps that are tried first. improved is called with each smaller scenario.
// Even with an error, Shrink returns the smallest scenario so far.
func Shrink(s file.Scenario, suspects [][]int, attempt Attempt, improved func(file.Scenario)) (file.Scenario, error) {
	faults, tried := s.Faults(), map[string]bool{}
	var err error
	try := func(fewer []int) bool {
		if err != nil || len(fewer) >= len(faults) || tried[fmt.Sprint(fewer)] {
			return false
		}
		tried[fmt.Sprint(fewer)] = true
		var broke bool
		if broke, err = attempt(Keep(s, fewer)); broke {
			faults = fewer
			improved(Keep(s, faults))
		}
		return broke
	}
	_ = slices.ContainsFunc(suspects, try)
	// This is delta debugging: try each part alone, then all but each part, then smaller parts.
	for parts := 2; len(faults) > 1 && err == nil; {
		chunks := slices.Collect(slices.Chunk(faults, (len(faults)+parts-1)/parts))
		without := func(chunk []int) bool {
			return try(slices.DeleteFunc(slices.Clone(faults), func(step int) bool { return slices.Contains(chunk, step) }))
		}
		switch {
		case slices.ContainsFunc(chunks, try):
			parts = 2
		case slices.ContainsFunc(chunks, without):
			parts = max(parts-1, 2)
		case parts >= len(faults):
			return Keep(s, faults), err
		default:
			parts = min(2*parts, len(faults))
		}
	}
	// If the check breaks with no fault at all, no fault should be blamed.
	try(nil)
	return Keep(s, faults), err
}

// episodes numbers each step by its episode: the steps from a fault up to the first one after the next "heal: all".
// Those before the first fault are episode 0.
func episodes(s file.Scenario) []int {
	numbers, current, healed := make([]int, len(s.Steps)), 0, true
	for i, step := range s.Steps {
		if step.Inject != "" && healed {
			current++
		}
		numbers[i], healed = current, step.Heal == file.All || healed && step.Inject == ""
	}
	return numbers
}

// Keep returns a scenario with only the faults of some steps. Removing a fault also removes the
// steps that refer to it, and removing the last fault of an episode removes the whole episode.
func Keep(s file.Scenario, faults []int) file.Scenario {
	episode, kept := episodes(s), map[int]bool{0: true}
	for _, i := range faults {
		kept[episode[i]] = true
	}
	var steps []file.Step
	// latest is the step of the last fault, and begun the episode of the last one that stays.
	latest, begun := -1, 0
	for i, step := range s.Steps {
		about := s.Subject(i)
		if step.Inject != "" {
			latest, about = i, i
		} else if step.Await != nil && (step.Await.NewLeader != "" || step.Await.State == file.NewController) {
			about = latest
		}
		if !kept[episode[i]] || about >= 0 && !slices.Contains(faults, about) {
			continue
		}
		if step.Inject != "" {
			begun = episode[i]
		}
		switch last := len(steps) - 1; {
		case step.Wait > 0 && begun != episode[i]: // No fault is in force, so the wait is dropped.
		case step.Wait > 0 && last >= 0 && steps[last].Wait > 0:
			steps[last].Wait = min(steps[last].Wait+step.Wait, 24*time.Hour)
		default:
			steps = append(steps, step)
		}
	}
	s.Steps = steps
	return s
}

// Suspects guesses which faults caused a failure at a given time: first the last fault before it, then that fault's whole episode.
func Suspects(s file.Scenario, injections []runner.Injection, failure time.Duration) [][]int {
	// A record that a fault destroys may have been acknowledged just before it.
	const lead = 500 * time.Millisecond
	for _, injection := range slices.Backward(injections) {
		if injection.At <= failure+lead {
			episode := episodes(s)
			return [][]int{{injection.Step}, slices.DeleteFunc(s.Faults(), func(i int) bool { return episode[i] != episode[injection.Step] })}
		}
	}
	return nil
}

// Injections matches the faults of a history to the steps that injected them.
func Injections(s file.Scenario, faults []history.Fault) (injections []runner.Injection) {
	steps := s.Faults()
	for _, fault := range faults {
		if i := slices.IndexFunc(steps, func(step int) bool { return string(s.Steps[step].Inject) == fault.Spelling }); i >= 0 {
			injections, steps = append(injections, runner.Injection{Step: steps[i], At: fault.Begin}), steps[i+1:]
		}
	}
	return injections
}
