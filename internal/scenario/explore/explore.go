package explore

import "github.com/kraftchaos/kraftchaos/internal/scenario/runner"

// Seeds deals out seeds from First, of which job Shard of Shards, counted from 1, gets every Shards-th.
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
	// Undecided rounds were inconclusive, or ended by the environment.
	Undecided int `json:"undecided"`
	// Faults is how many were injected.
	Faults int `json:"faults"`

	// doubt is the worst outcome of an undecided round.
	doubt runner.Outcome
}

// Add counts a round.
func (t *Tally) Add(round runner.Result) {
	t.Faults += len(round.Strikes)
	switch round.Outcome {
	case runner.Held:
		t.Held++
	case runner.Broken:
		t.Broken++
	default:
		t.Undecided, t.doubt = t.Undecided+1, t.doubt.Worse(round.Outcome)
	}
}

// Rounds is their number.
func (t Tally) Rounds() int { return t.Held + t.Broken + t.Undecided }

// Outcome is that of the whole search. Random faults leave a round undecided now and then, but a search in which half are showed little.
func (t Tally) Outcome() runner.Outcome {
	switch {
	case t.Broken > 0:
		return runner.Broken
	case t.Held > t.Undecided && t.doubt != runner.Invalid:
		return runner.Held
	}
	return t.doubt.Worse(runner.Inconclusive)
}
