package explore

import "github.com/kraftchaos/kraftchaos/internal/scenario/runner"

// Seeds divides the seeds from First upwards among Shards parallel jobs. This job is number Shard, counted from 1.
type Seeds struct {
	First         uint64
	Shard, Shards int
}

// At returns the seed of a round, counted from 0.
func (s Seeds) At(round int) uint64 {
	return s.First + uint64(round)*uint64(s.Shards) + uint64(s.Shard-1)
}

// Tally counts rounds by their outcomes.
type Tally struct {
	Held   int `json:"held"`
	Broken int `json:"broken"`
	// Undecided rounds were inconclusive, or failed because of the environment.
	Undecided int `json:"undecided"`
	// Faults is how many were injected.
	Faults int `json:"faults"`

	// worstUndecided is the worst outcome of an undecided round.
	worstUndecided runner.Outcome
}

// Add counts a round.
func (t *Tally) Add(round runner.Result) { t.count(round.Outcome, len(round.Injections)) }

func (t *Tally) count(outcome runner.Outcome, faults int) {
	t.Faults += faults
	switch outcome {
	case runner.Held:
		t.Held++
	case runner.Broken:
		t.Broken++
	default:
		t.Undecided, t.worstUndecided = t.Undecided+1, t.worstUndecided.Worse(outcome)
	}
}

// Rounds returns the number of rounds.
func (t Tally) Rounds() int { return t.Held + t.Broken + t.Undecided }

// Outcome returns the outcome of the whole search. Random faults leave some rounds undecided,
// but the search holds only if more than half of its rounds held.
func (t Tally) Outcome() runner.Outcome {
	switch {
	case t.Broken > 0:
		return runner.Broken
	case t.Held > t.Undecided && t.worstUndecided != runner.Invalid:
		return runner.Held
	}
	return t.worstUndecided.Worse(runner.Inconclusive)
}
