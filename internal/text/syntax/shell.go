package syntax

import (
	"regexp"
	"strings"
)

var plainInShell = regexp.MustCompile(`^(?:[\w@%+=:,./-]|\{[\w-]+\})+$`)

// Shell joins words into a command that a POSIX shell splits into the same words.
func Shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainInShell.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
