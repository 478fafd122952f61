// Package manual reads README.md and the pages in docs, so that tests can compare them with the code.
//
// Its own tests check the links and the snippets. Package cli checks the kraftchaos commands, since it has the command tree.
package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Page is one Markdown file.
type Page struct {
	// Path starts at the root of the repository.
	Path string
	// Prose is the text outside the fences.
	Prose  string
	Fences []Fence
}

// Fence is a fenced snippet.
type Fence struct {
	// At is the page and the line, for messages.
	At             string
	Language, Text string
}

// Read returns every page, and makes root the test's working folder.
func Read(t *testing.T, root string) []Page {
	t.Helper()
	t.Chdir(root)
	paths, err := filepath.Glob("docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no pages in %s/docs: %v", root, err)
	}
	var pages []Page
	for _, path := range append(paths, "README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		page, err := parse(filepath.ToSlash(path), string(text))
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, page)
	}
	return pages
}

var fenceLine = regexp.MustCompile("^\\s*(?:```+|~~~+)(.*)$")

func parse(path, text string) (Page, error) {
	page := Page{Path: path}
	var open *Fence
	for i, line := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		switch fence := fenceLine.FindStringSubmatch(line); {
		case fence != nil && open == nil:
			open = &Fence{At: fmt.Sprintf("%s:%d", path, i+1), Language: fence[1]}
		case fence != nil:
			page.Fences, open = append(page.Fences, *open), nil
		case open != nil:
			open.Text += line + "\n"
		default:
			page.Prose += line + "\n"
		}
	}
	if open != nil {
		return page, fmt.Errorf("%s: the fence is never closed", open.At)
	}
	return page, nil
}

var codeSpan = regexp.MustCompile("`([^`]+)`")

// Code returns the code spans in the page's prose.
func (p Page) Code() (spans []string) {
	for _, match := range codeSpan.FindAllStringSubmatch(p.Prose, -1) {
		spans = append(spans, strings.ReplaceAll(match[1], "\n", " "))
	}
	return spans
}
