// Package apicheck compares the command line with the last release. The module in ./library does so for the Go API.
package apicheck

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var release = flag.Bool("release", false, "record the current commands and flags as released")

// Hold fails the test for each line of the record file that is missing from present. With -release it rewrites the file.
func Hold(t testing.TB, record string, present []string) {
	t.Helper()
	if *release {
		if err := os.WriteFile(record, []byte(strings.Join(slices.Sorted(slices.Values(present)), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	released, err := os.ReadFile(record)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(released)) {
		if line = strings.TrimRight(line, "\r\n"); !slices.Contains(present, line) {
			t.Errorf("this was released, and is now gone or changed; bring it back: %s", line)
		}
	}
}
