package errmsg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the valid word that is closest to word. valid must not be empty.
func Nearest(word string, valid []string) string {
	word = strings.ToLower(word)
	distance := func(candidate string) int {
		candidate = strings.ToLower(candidate)
		// An abbreviation is many edits away, but is the most likely match.
		if len(word) >= 3 && strings.HasPrefix(candidate, word) {
			return 0
		}
		return levenshtein.ComputeDistance(word, candidate)
	}
	return slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
}

// Unknown returns the error for an invalid word. It suggests the nearest valid one.
func Unknown(what, word string, valid []string) error {
	if len(valid) == 0 {
		return fmt.Errorf("unknown %s %q; there are none", what, word)
	}
	return fmt.Errorf("unknown %s %q; did you mean %q? (valid: %s)", what, word, Nearest(word, valid), strings.Join(valid, ", "))
}
