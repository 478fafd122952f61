package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/advice"
	"github.com/kraftchaos/kraftchaos/internal/spelling"
)

// The options that are not a filter's.
const (
	optBy     = "by"
	optWithin = "within"
	optMin    = "min"
	optMax    = "max"
)

// spell writes a name, a filter, and those pairs of an option and its value whose value is not empty.
func spell(name string, filter wire.Filter, pairs ...string) string {
	options := spelling.OfFilter(filter)
	for _, option := range spelling.FilterOptions {
		if value, set := options[option]; set {
			name += " " + spelling.Quote(option+"="+value)
		}
	}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			name += " " + spelling.Quote(pair[0]+"="+pair[1])
		}
	}
	return name
}

func optional(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}

func positive[Number int | time.Duration](what string, value Number) error {
	if value <= 0 {
		return fmt.Errorf("the %s is %v; give one above 0", what, value)
	}
	return nil
}

// spelt is the words after a check's name. Reading one that is malformed notes a problem.
type spelt struct {
	subject  string
	options  map[string]string
	filter   wire.Filter
	problems []error
}

func (s *spelt) duration(text string) time.Duration {
	value, err := time.ParseDuration(cmp.Or(text, "0s"))
	if err != nil {
		s.problems = append(s.problems, fmt.Errorf("%q is not a duration with a unit, such as 200ms or 15s", text))
	}
	return value
}

func (s *spelt) number(text string, fallback int) int {
	value, err := strconv.Atoi(cmp.Or(text, strconv.Itoa(fallback)))
	if err != nil {
		s.problems = append(s.problems, fmt.Errorf("%q is not a whole number", text))
	}
	return value
}

// form is how one built-in check is spelt.
type form struct {
	name string
	// subject is an example of the word that must follow the name. It is empty if none may.
	subject string
	options []string
	build   func(*spelt) Check
}

func forms() []form {
	var all []form
	for _, plain := range []Check{NoLoss, NoDuplicates, InOrder, NoPhantoms, ConsistentOffsets, AllConsumed, AtomicTransactions, ExactlyOnce, NoHang} {
		all = append(all, form{name: plain.Name, build: func(*spelt) Check { return plain }})
	}
	client, filter := []string{spelling.Client}, spelling.FilterOptions
	return append(all,
		form{"recovers-within", "15s", nil, func(s *spelt) Check { return RecoversWithin(s.duration(s.subject)) }},
		form{"refresh-and-retry", "", []string{spelling.API, spelling.Client, spelling.Topic, spelling.Partition, optBy, optWithin}, func(s *spelt) Check {
			return RefreshAndRetry(Refresh{s.filter, Source(s.options[optBy]), s.duration(s.options[optWithin])})
		}},
		form{"backs-off", "100ms", filter, func(s *spelt) Check { return BacksOff(s.filter, s.duration(s.subject)) }},
		form{"metadata-rate", "10", client, func(s *spelt) Check { return MetadataRate(s.filter.Client, s.number(s.subject, 0)) }},
		form{"refreshes-within", "30s", client, func(s *spelt) Check { return RefreshesWithin(s.filter.Client, s.duration(s.subject)) }},
		form{"rebootstraps", "", []string{spelling.Client, optWithin}, func(s *spelt) Check { return Rebootstraps(s.filter.Client, s.duration(s.options[optWithin])) }},
		form{"saw-error", "", filter, func(s *spelt) Check { return SawError(s.filter) }},
		form{"never-saw-error", "", filter, func(s *spelt) Check { return NeverSawError(s.filter) }},
		form{"requests", "", slices.Concat(filter, []string{optMin, optMax}), func(s *spelt) Check {
			return Requests(s.filter, s.number(s.options[optMin], 0), s.number(s.options[optMax], Unlimited))
		}},
	)
}

// Names lists the built-in checks.
func Names() []string {
	var names []string
	for _, f := range forms() {
		names = append(names, f.name)
	}
	return names
}

// Parse reads a built-in check from its spelling, NAME [LIMIT] [option=value ...], such as
// "recovers-within 15s" or "refresh-and-retry client=billing by=hint".
func Parse(text string) (Check, error) {
	words, err := spelling.Split(text)
	if err == nil && len(words) == 0 {
		err = errors.New("it is empty; write one such as no-loss")
	}
	if err != nil {
		return Check{}, fmt.Errorf("check %q: %w", text, err)
	}
	i := slices.Index(Names(), words[0])
	if i < 0 {
		return Check{}, advice.Unknown("check", words[0], Names())
	}
	f := forms()[i]
	s := f.read(words[1:])
	built := f.build(s)
	if err := errors.Join(s.problems...); err != nil {
		return Check{}, fmt.Errorf("check %q: %w", text, err)
	}
	if err := built.Validate(); err != nil {
		return Check{}, err
	}
	return built, nil
}

func (f form) read(words []string) *spelt {
	s := &spelt{options: map[string]string{}}
	for i, word := range words {
		name, value, isOption := strings.Cut(word, "=")
		switch _, repeated := s.options[name]; {
		case !isOption && i == 0 && f.subject != "":
			s.subject = word
		case !isOption || value == "":
			s.problems = append(s.problems, fmt.Errorf("%q is not an option with a value; write option=value", word))
		case !slices.Contains(f.options, name):
			s.problems = append(s.problems, advice.Unknown("option", name, f.options))
		case repeated:
			s.problems = append(s.problems, fmt.Errorf("%s is given twice; keep one", name))
		default:
			s.options[name] = value
		}
	}
	if f.subject != "" && s.subject == "" {
		s.problems = append(s.problems, fmt.Errorf("it needs a limit, as in %q", f.name+" "+f.subject))
	}
	var err error
	s.filter, err = spelling.Filter(s.options, "")
	s.problems = append(s.problems, err)
	return s
}
