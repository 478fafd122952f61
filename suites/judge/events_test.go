package judge_test

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/kraftchaos/kraftchaos/harness"
)

// events is what the outside program printed. Specs count from it, to have figures that owe nothing to the history.
type events []event

// parseEvents skips other lines, and a last one that is not yet whole.
func parseEvents(output []byte) (all events) {
	for line := range bytes.Lines(output) {
		if e := (event{}); json.Unmarshal(line, &e) == nil {
			all = append(all, e)
		}
	}
	return all
}

func (all events) named(name string) events {
	return slices.DeleteFunc(slices.Clone(all), func(e event) bool { return e.Name != name })
}

// values returns how often each value occurs.
func (all events) values() map[string]int {
	counts := map[string]int{}
	for _, e := range all {
		counts[e.Value]++
	}
	return counts
}

// committedValues returns how often a read_committed consumer would get each value.
func committedValues(records []harness.Record) map[string]int {
	counts := map[string]int{}
	for _, record := range records {
		if record.Transaction != harness.Aborted {
			counts[string(record.Value)]++
		}
	}
	return counts
}

// countMissing counts the values of wanted that found lacks.
func countMissing(wanted, found map[string]int) (missing int) {
	for value := range wanted {
		if found[value] == 0 {
			missing++
		}
	}
	return missing
}

func countRepeated(values map[string]int) (repeated int) {
	for _, count := range values {
		if count > 1 {
			repeated++
		}
	}
	return repeated
}
