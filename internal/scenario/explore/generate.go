// Package explore looks for fault schedules that break a promise, and makes one that does small.
package explore

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/fault"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Limits bound the schedules that are generated.
type Limits struct {
	// Kinds are the faults to choose from. The default is DefaultKinds.
	Kinds []string
	// Faults is the number in a schedule, and AtOnce the most that are in force together.
	Faults, AtOnce int
	// LoseQuorum allows faults that may leave no majority of the controllers.
	LoseQuorum bool
	// Recovery is how long the clients have to make progress, once the cluster is healthy again.
	Recovery time.Duration
}

// The lengths of a fault. With short timers a leader is replaced in two to four seconds, so they lie on both sides of that.
const (
	shortestFault = 500 * time.Millisecond
	longestFault  = 6 * time.Second
	// kafkaTimersFactor stretches them for Kafka's own timers.
	kafkaTimersFactor = 3
)

// calmRecords is the progress that shows a recovery.
const calmRecords = 10

// Validate reports why no schedule can be made for a scenario.
func (l Limits) Validate(base file.Scenario, role file.Role) error {
	var problems []error
	for _, name := range l.Kinds {
		if !slices.Contains(Kinds(), name) {
			problems = append(problems, errmsg.Unknown("fault to explore with", name, Kinds()))
		} else if name == fault.LoseQuorum && !l.LoseQuorum {
			problems = append(problems, errors.New("the fault lose-quorum needs --lose-quorum; add that"))
		}
	}
	if len(base.Jobs(role)) == 0 {
		problems = append(problems, errors.New("the scenario has no workload for the faults to meet; add a produce entry, or a program"))
	}
	if len(problems) == 0 && len(newDraft(base, role, l, 0).choices()) == 0 {
		problems = append(problems, errors.New("this cluster can take none of the faults; add brokers, name other faults, or allow --lose-quorum"))
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("%w: %w", harness.ErrInvalid, err)
	}
	return nil
}

// Generate replaces a scenario's steps by a schedule that depends only on the arguments. The limits must be valid.
//
// A schedule is bursts of faults. After each comes a calm spell: all is healed, the cluster
// becomes healthy, and every client has to make progress.
func Generate(base file.Scenario, role file.Role, limits Limits, seed uint64) file.Scenario {
	d := newDraft(base, role, limits, seed)
	d.demandProgress(0)
	for left := limits.Faults; left > 0; {
		left -= d.burst(min(left, 1+d.random.IntN(limits.AtOnce)))
		d.steps = append(d.steps, file.Step{Heal: file.All}, file.Step{Await: &file.Await{State: file.Healthy}})
		d.demandProgress(limits.Recovery)
	}
	base.Steps, base.Seed, base.Description = d.steps, seed, fmt.Sprintf("The faults that explore makes of seed %d.", seed)
	return base
}

// draft is a schedule in the making.
type draft struct {
	base   file.Scenario
	jobs   []file.Job
	limits Limits
	random *rand.Rand
	steps  []file.Step
	// inForce are the faults of this burst, and lost is the most voters that they may cost.
	inForce []file.Fault
	lost    int
}

func newDraft(base file.Scenario, role file.Role, limits Limits, seed uint64) *draft {
	if len(limits.Kinds) == 0 {
		limits.Kinds = DefaultKinds()
		if limits.LoseQuorum {
			limits.Kinds = append(limits.Kinds, fault.LoseQuorum)
		}
	}
	return &draft{base: base, jobs: base.Jobs(role), limits: limits, random: rand.New(rand.NewPCG(seed, 0))}
}

func (d *draft) demandProgress(within time.Duration) {
	d.steps = append(d.steps, file.Step{Await: &file.Await{Acks: calmRecords}, Within: within})
	if slices.ContainsFunc(d.jobs, func(j file.Job) bool { return j.Has(file.Consumer) }) {
		d.steps = append(d.steps, file.Step{Await: &file.Await{Processed: calmRecords}, Within: within})
	}
}

// burst adds at least one fault and up to most, and returns how many.
func (d *draft) burst(most int) int {
	d.inForce, d.lost = nil, 0
	for range most {
		choices := d.choices()
		if len(choices) == 0 {
			break
		}
		chosen := pick(d, choices)
		if next := d.spell(chosen); !slices.Contains(d.inForce, next) {
			d.inForce = append(d.inForce, next)
			d.steps = append(d.steps, file.Step{Inject: next, Optional: true}, d.wait())
		}
	}
	if len(d.inForce) > 1 && d.random.IntN(2) == 0 {
		d.steps = append(d.steps, file.Step{Heal: string(pick(d, d.inForce))}, d.wait())
	}
	return len(d.inForce)
}

func (d *draft) wait() file.Step {
	// The longer of two draws, as a fault that ends before anything fails over shows little.
	span := int64(longestFault - shortestFault)
	length := shortestFault + time.Duration(max(d.random.Int64N(span), d.random.Int64N(span)))
	if harness.Timers(d.base.Cluster.Timers) == harness.KafkaTimers {
		length *= kafkaTimersFactor
	}
	return file.Step{Wait: length.Round(100 * time.Millisecond)}
}

// choices has each kind that can come next, as often as its weight.
func (d *draft) choices() (choices []fault.Searchable) {
	for _, k := range fault.Searchables() {
		if slices.Contains(d.limits.Kinds, k.Name) && d.allows(k) {
			choices = append(choices, slices.Repeat([]fault.Searchable{k}, k.Weight)...)
		}
	}
	return choices
}

func (d *draft) allows(k fault.Searchable) bool {
	switch {
	case k.NeedsHealth && len(d.inForce) > 0:
		return false
	case k.NeedsPeers && d.base.Cluster.BrokerCount() < 2:
		return false
	}
	return !k.CostsVoter || d.dedicated() || d.canLoseVoter()
}

func (d *draft) dedicated() bool { return d.base.Cluster.Controllers > 0 }

func (d *draft) voters() int {
	return len(kraft.Topology{Nodes: kraft.Layout(d.base.Cluster.BrokerCount(), d.base.Cluster.Controllers)}.Controllers())
}

func (d *draft) canLoseVoter() bool { return d.limits.LoseQuorum || d.lost < (d.voters()-1)/2 }

func pick[Item any](d *draft, items []Item) Item { return items[d.random.IntN(len(items))] }
