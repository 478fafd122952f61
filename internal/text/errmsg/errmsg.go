// Package errmsg builds error messages that name the cause and the next step.
package errmsg

import (
	"fmt"
	"slices"
	"strings"
)

// Error is a cause followed by labelled lines of detail.
type Error struct {
	cause error
	lines []Line
}

// Line is one labelled detail. Its text may span several lines.
type Line struct {
	Label, Text string
}

// New returns an error with a cause and no details.
func New(cause error) *Error {
	return &Error{cause: cause}
}

// With returns a copy of the error with one more line. Empty text adds no line.
func (e *Error) With(label, text string) *Error {
	if text == "" {
		return e
	}
	return &Error{cause: e.cause, lines: append(slices.Clone(e.lines), Line{label, text})}
}

// Try returns a copy of the error that suggests a next step.
func (e *Error) Try(step string) *Error {
	return e.With("try", step)
}

func (e *Error) Error() string {
	return strings.TrimRight(e.cause.Error()+"\n"+Table(e.lines), "\n")
}

func (e *Error) Unwrap() error { return e.cause }

// Lines returns the details.
func (e *Error) Lines() []Line { return slices.Clone(e.lines) }

// Table indents lines and aligns their texts.
func Table(lines []Line) string {
	// A minimum width keeps the tables of nested errors aligned.
	width := len("waiting for")
	for _, line := range lines {
		width = max(width, len(line.Label))
	}
	var out strings.Builder
	for _, line := range lines {
		label := line.Label
		for text := range strings.SplitSeq(strings.TrimRight(line.Text, "\n"), "\n") {
			out.WriteString(strings.TrimRight(fmt.Sprintf("    %-*s  %s", width, label, text), " ") + "\n")
			label = ""
		}
	}
	return out.String()
}

// Tail returns the last n lines of text.
func Tail(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

// Numbers formats a list of ids as "1 2 3".
func Numbers(ids []int) string {
	if len(ids) == 0 {
		return "none"
	}
	return strings.Trim(fmt.Sprint(ids), "[]")
}

// Nodes formats ids as "node 1" or "nodes 1 2".
func Nodes(ids []int) string {
	if len(ids) == 1 {
		return "node " + Numbers(ids)
	}
	return "nodes " + Numbers(ids)
}
