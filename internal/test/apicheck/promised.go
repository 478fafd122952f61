// Package apicheck lets a test hold what users can name against a record of what has been released.
package apicheck

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var promise = flag.Bool("promise", false, "add what is new to the record of promises")

// Hold fails the test unless present is exactly the lines of a record. With -promise new lines
// are added to it. Nothing removes one.
func Hold(t testing.TB, record string, present []string) {
	t.Helper()
	content, err := os.ReadFile(record)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range without(recorded, present) {
		t.Errorf("released, and now gone or changed; bring it back: %s", line)
	}
	added := without(present, recorded)
	if !*promise {
		for _, line := range added {
			t.Errorf("new; to keep it for good, run this test with -promise: %s", line)
		}
		return
	}
	all := slices.Sorted(slices.Values(append(recorded, added...)))
	if err := os.WriteFile(record, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
