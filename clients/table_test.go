//go:build clients

package clients_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/kraftchaos/kraftchaos/fixtures/conformance"
)

const (
	// resultsFile stores every result, so that a partial run keeps the other cells.
	resultsFile = "results.jsonl"
	page        = "../docs/clients.md"
	tablesBegin = "<!-- make clients writes from here -->\n"
	tablesEnd   = "<!-- to here -->\n"
)

// result is the outcome of one run of one case for one subject.
type result struct {
	Subject      string           `json:"subject"`
	Case         conformance.Case `json:"case"`
	Run          int              `json:"run"`
	Version      string           `json:"version"`
	Kafka        string           `json:"kafka"`
	Broken       []string         `json:"broken,omitzero"`
	Inconclusive []string         `json:"inconclusive,omitzero"`
	Seconds      float64          `json:"seconds"`
	Found        string           `json:"found,omitzero"`
	// Failed counts the sends that were not acknowledged.
	Failed int `json:"failed,omitzero"`
}

func (r result) key() string { return fmt.Sprintf("%s/%s/%d", r.Subject, r.Case, r.Run) }

// save updates one result in the results file and in the docs. It locks the file, so subjects may run in parallel.
func save(t *testing.T, r result) {
	t.Helper()
	lock := flock.New(resultsFile)
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	results := readResults(t)
	results[r.key()] = r
	var lines bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(results)) {
		if err := json.NewEncoder(&lines).Encode(results[key]); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(os.WriteFile(resultsFile, lines.Bytes(), 0o644), os.WriteFile(page, []byte(pageWith(t, results)), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func readResults(t *testing.T) map[string]result {
	t.Helper()
	results := map[string]result{}
	for line := range strings.Lines(readFile(t, resultsFile)) {
		var r result
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatalf("%s: %v; restore it from git", resultsFile, err)
		}
		results[r.key()] = r
	}
	return results
}

func pageWith(t *testing.T, results map[string]result) string {
	t.Helper()
	before, rest, _ := strings.Cut(readFile(t, page), tablesBegin)
	_, after, found := strings.Cut(rest, tablesEnd)
	if !found {
		t.Fatalf("%s lacks the lines %q and %q; restore them", page, tablesBegin, tablesEnd)
	}
	return before + tablesBegin + "\n" + tableOf(slices.Collect(maps.Values(results))) + "\n" + tablesEnd + after
}

// tableOf has a row for each library and role. A cell has the defaults, a slash, and the safest settings.
func tableOf(results []result) string {
	table, notes := "| Client |", "\nThe safest settings:\n\n"
	for _, c := range conformance.Cases() {
		table += " " + string(c) + " |"
	}
	table += "\n|---|" + strings.Repeat("--:|", len(conformance.Cases())) + "\n"
	for pair := range slices.Chunk(subjects, 2) {
		byDefault, safe := pair[0], pair[1]
		name := safe.library.name + " " + string(safe.role)
		table += "| " + name + " |"
		for _, c := range conformance.Cases() {
			if runs := runsOf(results, safe, c); len(runs) > 0 {
				table += " " + cell(runsOf(results, byDefault, c)) + "/" + cell(runs)
			}
			table += " |"
		}
		table += "\n"
		notes += fmt.Sprintf("- %s: `%s`\n", name, safe.settings)
	}
	releases, kafkas := map[string]bool{}, map[string]bool{}
	for _, r := range results {
		library, _, _ := strings.Cut(r.Subject, "/")
		releases[library+" "+r.Version], kafkas[r.Kafka] = true, true
	}
	list := func(set map[string]bool) string { return strings.Join(slices.Sorted(maps.Keys(set)), ", ") }
	return fmt.Sprintf("%s\nOn Kafka %s: %s.\n%s", table, list(kafkas), list(releases), notes)
}

func runsOf(results []result, s subject, c conformance.Case) []result {
	return slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.Subject != s.name() || r.Case != c })
}

// cell is the median of the longest gaps. It is bold if a check broke in any run, and in italics if one was inconclusive.
func cell(runs []result) string {
	if len(runs) == 0 {
		return ""
	}
	slices.SortFunc(runs, func(a, b result) int { return cmp.Compare(a.Seconds, b.Seconds) })
	text := fmt.Sprintf("%.1f", runs[len(runs)/2].Seconds)
	switch {
	case slices.ContainsFunc(runs, func(r result) bool { return len(r.Broken) > 0 }):
		return "**" + text + "**"
	case slices.ContainsFunc(runs, func(r result) bool { return len(r.Inconclusive) > 0 }):
		return "*" + text + "*"
	}
	return text
}

func TestPageShowsTheResults(t *testing.T) {
	if pageWith(t, readResults(t)) != readFile(t, page) {
		t.Errorf("the tables of %s do not match %s; run make clients", page, resultsFile)
	}
}
