package errmsg

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable quotes text that could break a line or drive a terminal, and leaves any other as it is.
func Printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
