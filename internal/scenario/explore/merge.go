package explore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
)

// Merged is the result of a whole search.
type Merged struct {
	Search  Search         `json:"search"`
	Outcome runner.Outcome `json:"outcome"`
	// Rounds counts each seed once, however often it ran.
	Rounds Tally `json:"rounds"`
	// Checks has the broken ones first.
	Checks []MergedCheck `json:"checks"`
	// Missing shards left no file. Retried ones had an attempt cut short. Duplicate ones ran to their end more than once.
	Missing   []int `json:"missing,omitzero"`
	Retried   []int `json:"retried,omitzero"`
	Duplicate []int `json:"duplicate,omitzero"`
	// Failed are the shards that neither held nor broke a promise, grouped by cause.
	Failed []FailedShards `json:"failed,omitzero"`
	// Foreign are the files of other searches, whose rounds are not counted.
	Foreign []ForeignFile `json:"foreign,omitzero"`
}

// MergedCheck is one check over all rounds. As for Shrink, two failures are equal if they break the same check.
type MergedCheck struct {
	Name    string   `json:"name"`
	Promise string   `json:"promise"`
	Held    int      `json:"held"`
	Broken  []Breach `json:"broken,omitzero"`
	Unseen  []string `json:"unseen,omitzero"`
}

// Breach is a round that broke a check.
type Breach struct {
	Seed    uint64         `json:"seed"`
	Shard   int            `json:"shard"`
	Summary string         `json:"summary"`
	Details []check.Detail `json:"details,omitzero"`
	Hint    string         `json:"hint,omitzero"`
	Report  string         `json:"report,omitzero"`
	Rerun   string         `json:"rerun,omitzero"`
}

// FailedShards are shards that failed in the same way.
type FailedShards struct {
	Shards  []int          `json:"shards"`
	Outcome runner.Outcome `json:"outcome"`
	// Failure is the first shard's error. The others may differ in their numbers, and after the first line.
	Failure string `json:"failure"`
}

// ForeignFile is an attempt that belongs to another search.
type ForeignFile struct {
	Path   string `json:"path"`
	Shard  int    `json:"shard"`
	Search Search `json:"search"`
}

// Merge combines at least one attempt into one result. It holds only if every shard held, and no attempt broke a promise.
func Merge(attempts []ShardAttempt) Merged {
	attempts = withoutCopies(attempts)
	m := Merged{Search: mainSearch(attempts), Checks: []MergedCheck{}}
	byShard := map[int][]ShardAttempt{}
	for _, a := range attempts {
		if a.Search == m.Search {
			byShard[a.Shard] = append(byShard[a.Shard], a)
		} else {
			m.Foreign, m.Outcome = append(m.Foreign, ForeignFile{a.path, a.Shard, a.Search}), runner.Invalid
		}
	}
	for shard := 1; shard <= m.Search.Shards; shard++ {
		m.addShard(shard, byShard[shard])
	}
	if m.Rounds.Broken > 0 || m.Outcome == runner.Held && m.Rounds.Held == 0 {
		m.Outcome = m.Rounds.Outcome()
	}
	for _, c := range m.Checks {
		slices.SortFunc(c.Broken, func(a, b Breach) int { return cmp.Compare(a.Seed, b.Seed) })
	}
	slices.SortStableFunc(m.Checks, func(a, b MergedCheck) int { return cmp.Compare(len(b.Broken), len(a.Broken)) })
	return m
}

// withoutCopies keeps the latest copy of each attempt, and returns them oldest first.
func withoutCopies(attempts []ShardAttempt) []ShardAttempt {
	latest := map[string]ShardAttempt{}
	for _, a := range attempts {
		if known, ok := latest[a.ID]; !ok || a.Finished || len(a.Rounds) > len(known.Rounds) {
			latest[a.ID] = a
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b ShardAttempt) int { return cmp.Or(a.Began.Compare(b.Began), cmp.Compare(a.ID, b.ID)) })
}

// mainSearch returns the search with the most attempts, and the newer one in a tie.
func mainSearch(attempts []ShardAttempt) (main Search) {
	counts := map[Search]int{}
	for _, a := range attempts {
		if counts[a.Search]++; counts[a.Search] >= counts[main] {
			main = a.Search
		}
	}
	return main
}

func (m *Merged) addShard(shard int, attempts []ShardAttempt) {
	if len(attempts) == 0 {
		m.Missing, m.Outcome = append(m.Missing, shard), m.Outcome.Worse(runner.Inconclusive)
		return
	}
	m.addRounds(shard, attempts)
	// An attempt that was stopped, or whose environment failed, decides only if no other ran to its end.
	deciding := slices.DeleteFunc(slices.Clone(attempts), func(a ShardAttempt) bool { return !a.Finished || a.Outcome == runner.Environment })
	if len(deciding) > 1 {
		m.Duplicate = append(m.Duplicate, shard)
	}
	if len(attempts) > max(len(deciding), 1) {
		m.Retried = append(m.Retried, shard)
	}
	if len(deciding) == 0 {
		deciding = attempts[len(attempts)-1:]
	}
	worst := slices.MaxFunc(deciding, func(a, b ShardAttempt) int { return compareOutcomes(a.Outcome, b.Outcome) })
	if !worst.Finished {
		worst.Outcome = runner.Inconclusive
	}
	if m.Outcome = m.Outcome.Worse(worst.Outcome); worst.Outcome != runner.Held && worst.Outcome != runner.Broken {
		m.addFailed(shard, worst.Outcome, worst.cause())
	}
}

func compareOutcomes(a, b runner.Outcome) int {
	switch {
	case a == b:
		return 0
	case a.Worse(b) == a:
		return 1
	}
	return -1
}

// cause says why an attempt neither held nor broke a promise.
func (a ShardAttempt) cause() string {
	if !a.Finished {
		return "inconclusive: it did not finish; it was stopped, or is still running"
	}
	if a.Failure != "" {
		return a.Failure
	}
	for _, round := range slices.Backward(a.Rounds) {
		if round.Outcome != a.Outcome {
			continue
		}
		if i := slices.IndexFunc(round.Verdicts, func(v check.Verdict) bool { return v.Status == check.Inconclusive }); i >= 0 && round.Failure == "" {
			return fmt.Sprintf("inconclusive: %s: %s", round.Verdicts[i].Name, round.Verdicts[i].Summary)
		}
		if round.Failure != "" {
			return round.Failure
		}
	}
	return "inconclusive: too few rounds held"
}

func (m *Merged) addFailed(shard int, outcome runner.Outcome, failure string) {
	i := slices.IndexFunc(m.Failed, func(f FailedShards) bool { return f.Outcome == outcome && shape(f.Failure) == shape(failure) })
	if i < 0 {
		i, m.Failed = len(m.Failed), append(m.Failed, FailedShards{Outcome: outcome, Failure: failure})
	}
	m.Failed[i].Shards = append(m.Failed[i].Shards, shard)
}

// shape is the first line of an error without the words that hold digits, such as ports, times and generated names.
func shape(failure string) string {
	line, _, _ := strings.Cut(failure, "\n")
	return strings.Join(slices.DeleteFunc(strings.Fields(line), func(word string) bool { return strings.ContainsAny(word, "0123456789") }), " ")
}

// addRounds counts each seed once. A broken run of it outranks a held one, and a held one an undecided one.
func (m *Merged) addRounds(shard int, attempts []ShardAttempt) {
	rank := map[runner.Outcome]int{runner.Held: 1, runner.Broken: 2}
	counted := map[uint64]Round{}
	for _, a := range attempts {
		for _, round := range a.Rounds {
			if known, ok := counted[round.Seed]; !ok || rank[round.Outcome] > rank[known.Outcome] {
				counted[round.Seed] = round
			}
			m.addBreaches(shard, round)
		}
	}
	for _, seed := range slices.Sorted(maps.Keys(counted)) {
		round := counted[seed]
		m.Rounds.count(round.Outcome, round.Faults)
		for _, v := range round.Verdicts {
			if v.Status == check.Held {
				m.check(v).Held++
			}
		}
	}
}

// addBreaches keeps every check that a run of a seed broke, since two runs may break different ones.
func (m *Merged) addBreaches(shard int, round Round) {
	for _, v := range round.Verdicts {
		if c := m.check(v); v.Status == check.Broken && !slices.ContainsFunc(c.Broken, func(b Breach) bool { return b.Seed == round.Seed }) {
			c.Broken = append(c.Broken, Breach{round.Seed, shard, v.Summary, v.Details, v.Hint, round.Report, round.Rerun})
		}
	}
}

// check returns the entry for a verdict's check, and adds the verdict's unseen entries to it.
func (m *Merged) check(v check.Verdict) *MergedCheck {
	i := slices.IndexFunc(m.Checks, func(c MergedCheck) bool { return c.Name == v.Name })
	if i < 0 {
		i, m.Checks = len(m.Checks), append(m.Checks, MergedCheck{Name: v.Name, Promise: v.Promise})
	}
	c := &m.Checks[i]
	for _, entry := range v.Unseen {
		if !slices.Contains(c.Unseen, entry) {
			c.Unseen = append(c.Unseen, entry)
		}
	}
	return c
}
