package check

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/checks"
)

// Unlimited gives Requests no maximum.
const Unlimited = math.MaxInt

// Requests holds if a filter selects from least to most exchanges. It is inconclusive if the client made no request at all.
func Requests(filter wire.Filter, least, most int) Check {
	promise, lower, upper := fmt.Sprintf("from %d to %d", least, most), "", ""
	if least > 0 {
		lower = strconv.Itoa(least)
	}
	if most == Unlimited {
		promise = fmt.Sprintf("at least %d", least)
	} else {
		upper = strconv.Itoa(most)
	}
	var bounds error
	if least < 0 || most < least || least == 0 && most == Unlimited {
		bounds = errors.New("every count, or none, is within its bounds; give a min above 0, or a max that is not below it")
	}
	return Check{
		Name:    spell("requests", filter, checks.Min, lower, checks.Max, upper),
		Promise: spell(promise+" requests match", filter),
		Judge: func(h history.History) Finding {
			selected := h.Wire.Select(filter)
			finding := Finding{Status: Held, Summary: fmt.Sprintf("%d requests match", len(selected)), Marks: marks(selected)}
			switch whole := h.Wire.Forgotten == 0 && (h.Wire.Thinned == 0 || !mayBeRoutine(filter)); {
			case len(selected) > most:
				finding.Status = Broken
			case h.Wire.Count(wire.Filter{Client: filter.Client}) == 0:
				return silent(filter)
			case !whole && (len(selected) < least || most != Unlimited):
				return forgotten
			case len(selected) < least:
				finding.Status = Broken
			case least > 0:
				return ifOwnAmong(h, wire.Filter{Client: filter.Client}, selected, finding)
			}
			return finding
		},
		NeedsNoLoad: true,
		invalid:     errors.Join(filter.Validate(), bounds),
	}
}

func mayBeRoutine(filter wire.Filter) bool {
	return filter.Error == 0 && (filter.API == "" || filter.API == wire.OffsetCommit || slices.Contains(routed, filter.API))
}

// SawError holds if a reply that the filter selects had its Error, or any error if it names none.
func SawError(filter wire.Filter) Check {
	return errorCheck("saw-error", "some reply has", filter, func(h history.History, replies, errored []wire.Exchange) Finding {
		if len(errored) > 0 {
			return ifOwnAmong(h, anyOutcome(filter), errored, Finding{Status: Held, Summary: fmt.Sprintf("%d of %d replies had it", len(errored), len(replies))})
		}
		if h.Wire.Forgotten > 0 {
			return forgotten
		}
		return Finding{Status: Broken, Summary: fmt.Sprintf("none of %d replies had it", len(replies)), Marks: marks(replies[max(0, len(replies)-maxExamples):])}
	})
}

// NeverSawError holds if no reply that the filter selects had its Error, or any error if it names none.
func NeverSawError(filter wire.Filter) Check {
	return errorCheck("never-saw-error", "no reply has", filter, func(h history.History, replies, errored []wire.Exchange) Finding {
		if len(errored) == 0 {
			return ifRemembered(h, ifOwnJudged(h, anyOutcome(filter), held))
		}
		return Finding{Status: Broken, Summary: fmt.Sprintf("%d of %d replies had it", len(errored), len(replies)), Marks: marks(errored)}
	})
}

func errorCheck(name, promise string, filter wire.Filter, judge func(h history.History, replies, errored []wire.Exchange) Finding) Check {
	code := "an error"
	if filter.Error != 0 {
		code = filter.Error.String()
	}
	return Check{
		Name:    spell(name, filter),
		Promise: promise + " " + code,
		Judge: func(h history.History) Finding {
			replies := slices.DeleteFunc(h.Wire.Select(anyOutcome(filter)), func(x wire.Exchange) bool { return x.Fate != wire.Answered })
			if len(replies) == 0 {
				return silent(anyOutcome(filter))
			}
			return judge(h, replies, slices.DeleteFunc(slices.Clone(replies), func(x wire.Exchange) bool { return !hasError(filter, x) }))
		},
		NeedsNoLoad: true,
		invalid:     filter.Validate(),
	}
}
