package file

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Mistake is one thing that is wrong with a file.
type Mistake struct {
	// Line and Column count from 1. They are 0 for a mistake that has no place in the file.
	Line, Column int
	Text         string
}

// Mistakes is everything that is wrong with a file. It wraps harness.ErrInvalid.
type Mistakes struct {
	File string
	List []Mistake
}

// These limits keep the error readable when the file is not a scenario at all.
const (
	mostShown        = 100
	maxMistakeLength = 700
)

func (m *Mistakes) Error() string {
	var lines []string
	for _, mistake := range m.List[:min(len(m.List), mostShown)] {
		place, text := errmsg.Printable(m.File), mistake.Text
		if mistake.Line > 0 {
			place += fmt.Sprintf(":%d:%d", mistake.Line, mistake.Column)
		}
		if len(text) > maxMistakeLength {
			text = strings.ToValidUTF8(text[:maxMistakeLength/2]+" ... "+text[len(text)-maxMistakeLength/2:], "")
		}
		lines = append(lines, place+": "+errmsg.Printable(text))
	}
	if more := len(m.List) - mostShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more mistakes", more))
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns harness.ErrInvalid.
func (*Mistakes) Unwrap() error { return harness.ErrInvalid }

// address is the path to a value in a file: keys and indexes, each preceded by separator.
type address string

const separator = "\x00"

func (a address) in(keys ...string) address {
	return a + address(separator+strings.Join(keys, separator))
}
func (a address) at(index int) address { return a.in(strconv.Itoa(index)) }

func (a address) parent() address { return a[:max(strings.LastIndex(string(a), separator), 0)] }

const root address = ""

// review collects the mistakes of one file.
type review struct {
	mistakes []Mistake
	nodes    map[address]*yaml.Node
	// unread marks values that could not be parsed, so that they cause no further mistakes. hasUnparsed marks their parents.
	unread, hasUnparsed map[address]bool
}

func newReview() *review {
	return &review{nodes: map[address]*yaml.Node{}, unread: map[address]bool{}, hasUnparsed: map[address]bool{}}
}

var quotedWord = regexp.MustCompile(`unknown [a-z ]+ "([^"\\]+)"`)

// note adds a mistake for each line of an error, and points to the unknown word if there is one.
func (r *review) note(node *yaml.Node, err error) {
	for text := range strings.SplitSeq(err.Error(), "\n") {
		mistake := Mistake{Text: strings.TrimSpace(text)}
		if node != nil {
			mistake.Line, mistake.Column = node.Line, node.Column
			if match := quotedWord.FindStringSubmatch(text); match != nil && node.Style == 0 && node.Anchor == "" {
				mistake.Column += utf8.RuneCountInString(node.Value[:max(strings.Index(node.Value, match[1]), 0)])
			}
		}
		r.mistakes = append(r.mistakes, mistake)
	}
}

// misread reports a value that could not be parsed.
func (r *review) misread(at address, node *yaml.Node, err error) {
	r.note(node, err)
	for r.unread[at] = true; at != root; at = at.parent() {
		r.hasUnparsed[at] = true
	}
}

// reject reports a value that parsed but is invalid. A missing value is reported at its parent.
func (r *review) reject(at address, err error) {
	if err == nil || r.hasUnparsed[at] {
		return
	}
	var node *yaml.Node
	for ; at != root; at = at.parent() {
		if r.unread[at] {
			return
		}
		node = cmp.Or(node, r.nodes[at])
	}
	r.note(cmp.Or(node, r.nodes[root]), err)
}

func (r *review) err(file string) error {
	if len(r.mistakes) == 0 {
		return nil
	}
	slices.SortStableFunc(r.mistakes, func(a, b Mistake) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Text, b.Text)) })
	// An alias repeats the mistakes of its anchor.
	return &Mistakes{File: file, List: slices.Compact(r.mistakes)}
}
