package kafkatest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kraftchaos/kraftchaos/internal/session"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

func sessionOptions(t testing.TB) session.Options {
	_, plain := t.(*testing.T)
	name := t.Name()
	return session.Options{Name: name, Rerun: func(seed uint64) string {
		// Under Ginkgo a cluster from BeforeAll serves several specs, and the seed repeats its choices only if they all run again.
		return rerunCommand(commonWords(name, t.Name()), plain, seed)
	}}
}

// commonWords returns the words with which both texts begin.
func commonWords(a, b string) string {
	first, second, n := strings.Split(a, " "), strings.Split(b, " "), 0
	for n < min(len(first), len(second)) && first[n] == second[n] {
		n++
	}
	return strings.Join(first[:n], " ")
}

// evidenceLines returns the lines that say where the evidence is, and how to run the test again.
func evidenceLines(page string, err error, rerun string) string {
	if err != nil {
		page = err.Error()
	}
	lines := []errmsg.Line{{Label: "evidence", Text: page}, {Label: "rerun", Text: rerun}}
	return strings.TrimRight(errmsg.Table(slices.DeleteFunc(lines, func(line errmsg.Line) bool { return line.Text == "" })), "\n")
}

// rerunCommand selects a plain test by -run, and a Ginkgo spec by its text.
func rerunCommand(name string, plain bool, seed uint64) string {
	selection := ". -ginkgo.focus " + shellQuote(regexp.QuoteMeta(name))
	if plain {
		levels := strings.Split(name, "/")
		for i, level := range levels {
			levels[i] = "^" + regexp.QuoteMeta(level) + "$"
		}
		selection = "-run " + shellQuote(strings.Join(levels, "/")) + " ."
	}
	return fmt.Sprintf("KRAFTCHAOS_SEED=%d go test %s", seed, selection)
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
