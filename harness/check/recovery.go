package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/checks"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// RecoversWithin is broken if, around a fault, any producer waits longer than limit for an acknowledgement on any partition,
// any group for a record that is there, or any flow to take an input or deliver one. A wait that is that long only
// because the cluster could not serve, or because a fault held every instance of the app, is inconclusive.
func RecoversWithin(limit time.Duration) Check {
	return Check{
		Name:    "recovers-within " + limit.String(),
		Promise: fmt.Sprintf("around each fault, progress stops for at most %s", limit),
		Judge:   func(h history.History) Finding { return judgeRecovery(h, limit) },
		invalid: positive("limit", limit),
	}
}

// LongestGap returns the longest time without progress around any fault, as RecoversWithin measures it.
func LongestGap(h history.History) (longest time.Duration) {
	faults := faultsDuring(h)
	eachGap(h, func(g gap) {
		if g.end-g.begin > longest {
			if _, met := g.fault(faults); met {
				longest = g.end - g.begin
			}
		}
	})
	return longest
}

// gap is a time in which one producer, group or flow waited for one partition.
type gap struct {
	begin, end time.Duration
	topic      *history.Topic
	partition  int
	// One of producer, group and service is set. A service has no topic.
	producer *history.Producer
	group    *checks.Group
	service  *service
	// halted are the times in which faults kept its app from working.
	halted []span
	// open marks a gap that progress never ended. guessed marks a partition that was inferred from its silence.
	open, guessed bool
}

func eachGap(h history.History, visit func(gap)) {
	for i := range h.Topics {
		t := &h.Topics[i]
		halted := map[string][]span{}
		for _, p := range producersOf(t).all {
			halted[p.Name] = allHalted(h, instancesOfProducer(h, t, p))
		}
		visitProducer := func(g gap) {
			if len(h.Instances) > 0 {
				g.halted = halted[g.producer.Name]
			}
			visit(g)
		}
		if t.From == "" {
			producerGaps(h, t, visitProducer)
		}
		if t.FromWire {
			connectionGaps(h, t, visitProducer)
		}
		consumerGaps(h, t, visit)
	}
	for _, s := range flowSubjects(h) {
		flowGaps(h, s.service, visit)
	}
}

// fault returns the likeliest cause among the faults that the gap met.
func (g gap) fault(faults []history.Fault) (history.Fault, bool) {
	return nearest(faults, g.begin, func(fault history.Fault) bool { return around(fault, g.begin, g.end) })
}

// nearest returns the accepted fault that was in force at a time, or else the one that ended or began closest to it.
func nearest(faults []history.Fault, at time.Duration, accept func(history.Fault) bool) (best history.Fault, found bool) {
	distance := func(fault history.Fault) time.Duration { return max(0, fault.Begin-at, at-cmp.Or(fault.End, at)) }
	for _, fault := range faults {
		if accept(fault) && (!found || distance(fault) < distance(best)) {
			best, found = fault, true
		}
	}
	return best, found
}

func (g gap) demand() checks.Demand {
	if g.service != nil {
		return checks.Demand{Topics: slices.Collect(maps.Keys(g.service.topics)), Partition: checks.AnyPartition, Produces: true, Consumes: true, Coordinators: true}
	}
	if g.group != nil {
		return g.group.Demand(g.topic, g.partition)
	}
	demand := checks.Demand{Topics: []string{g.topic.Name}, Partition: g.partition, Client: g.producer.Client, Produces: true, Coordinators: len(g.topic.Transactions) > 0}
	if g.guessed || demand.Coordinators {
		demand.Partition = checks.AnyPartition
	}
	return demand
}

func (g gap) describe(fault history.Fault) string {
	var what, where string
	switch {
	case g.service != nil:
		what = flowName(g.service.flow)
	case g.group != nil:
		what = g.group.Name() + " on " + g.topic.Name
	default:
		what = errmsg.Printable(g.producer.Name) + " to " + g.topic.Name
	}
	if g.partition != checks.AnyPartition {
		where = fmt.Sprintf(", on partition %d", g.partition)
	}
	return fmt.Sprintf("%s made no progress for %s around %q%s", what, rounded(g.end-g.begin), fault.Spelling, where)
}

func judgeRecovery(h history.History, limit time.Duration) Finding {
	faults := faultsDuring(h)
	if len(faults) == 0 {
		return inconclusive("there was no fault to recover from")
	}
	var worst Finding
	longest := time.Duration(-1)
	eachGap(h, func(g gap) {
		length := g.end - g.begin
		if length <= longest && !g.open && (length <= limit || worst.Status == Broken) {
			return
		}
		fault, met := g.fault(faults)
		if !met {
			return
		}
		finding := overdue(h, g.demand(), g.begin, g.end, limit, g.describe(fault), g.halted...)
		if finding.Status == Broken && g.service != nil && overdue(h, g.demand(), g.begin, g.end, limit+seenLate, "", g.halted...).Status != Broken {
			finding = inconclusive(finding.Summary + ", but its arrivals are seen up to a second late")
		}
		if finding.Status == Held && g.open {
			finding = inconclusive(g.describe(fault) + ", and the load finished before it had recovered")
		} else if finding.Status == Held {
			finding.Summary = fmt.Sprintf("the longest gap was %s", rounded(length))
		}
		finding.Marks = []history.Event{{At: g.begin, Text: "progress stops   <- the gap"}, {At: g.end, Text: "the gap ends"}}
		if finding.Status > worst.Status || finding.Status == worst.Status && length > longest {
			worst, longest = finding, length
		}
	})
	worst = worse(worst, held)
	for i := range h.Flows {
		worst = ifTimed(&h.Flows[i], worst)
	}
	for i := range h.Topics {
		if t := &h.Topics[i]; t.FromWire {
			worst = worse(worst, judgeSilentProducers(h, t, faults).without("how long records waited inside the program"))
		}
	}
	if partiesOf(h).wireConsumer && !reportsProcessing(h) {
		return worst.without("whether fetched records were processed")
	}
	return worst
}

// judgeSilentProducers finds a producer that was sending up to a fault, and never again, while another went on.
// The wire cannot show whether it died or was done.
func judgeSilentProducers(h history.History, t *history.Topic, faults []history.Fault) Finding {
	producers := producersOf(t)
	first, last := make([]time.Duration, len(producers.all)), make([]time.Duration, len(producers.all))
	for i := range t.Sends {
		p := producers.of(&t.Sends[i])
		first[p], last[p] = cmp.Or(first[p], t.Sends[i].Begin), t.Sends[i].Begin
	}
	end := slices.Max(last)
	for i, p := range producers.all {
		replaced := slices.ContainsFunc(first, func(began time.Duration) bool { return began > last[i] })
		if last[i] == 0 || replaced || end-last[i] < max(aftermath, (last[i]-first[i])/4) {
			continue
		}
		if slices.ContainsFunc(instancesOfProducer(h, t, p), func(instance history.Instance) bool { return anyOverlaps(halts(instance), last[i], last[i]+aftermath) }) {
			continue
		}
		fault, found := nearest(faults, last[i], func(fault history.Fault) bool {
			return (last[i]-fault.Begin).Abs() <= aftermath && last[i] > first[i] && reachOf(h, fault).roleIn(t.Name, checks.AnyPartition) > noRole
		})
		if found {
			finding := inconclusive(fmt.Sprintf("%s stopped sending to %s around %q, and the wire cannot show why", errmsg.Printable(p.Name), t.Name, fault.Spelling))
			finding.Hint = "keep every producer sending until the load finishes"
			return finding
		}
	}
	return held
}
