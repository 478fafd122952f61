package errmsg

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable quotes text if it has line breaks, terminal escapes or other unprintable characters.
func Printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
