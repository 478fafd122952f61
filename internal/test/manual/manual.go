// Package manual reads README.md and the pages in docs, so that tests can compare them with the code.
//
// Its own tests check the links and the snippets. Package cli checks the kraftchaos commands, since it has the command tree.
package manual

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Page is one Markdown file.
type Page struct {
	// Path starts at the root of the repository.
	Path            string
	Headings, Links []string
	// Code holds the code spans in the prose.
	Code   []string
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
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		page := parse(filepath.ToSlash(path), bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n")))
		// Markdown allows this, and the open fence would hide what follows from every check.
		if len(fenceLine.FindAll(source, -1)) != 2*len(page.Fences) {
			t.Fatalf("%s: a fence is never closed", path)
		}
		pages = append(pages, page)
	}
	return pages
}

var fenceLine = regexp.MustCompile("(?m)^[ \t]*(```|~~~)")

func parse(path string, source []byte) Page {
	page := Page{Path: path}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			line := 1 + bytes.Count(source[:node.Pos()], []byte("\n"))
			page.Fences = append(page.Fences, Fence{fmt.Sprintf("%s:%d", path, line), string(node.Language(source)), string(node.Lines().Value(source))})
		case *ast.Heading:
			page.Headings = append(page.Headings, string(node.Lines().Value(source)))
		case *ast.Link:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.Image:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.CodeSpan:
			var span []byte
			for line := node.FirstChild(); line != nil; line = line.NextSibling() {
				span = append(span, line.(*ast.Text).Value(source)...)
			}
			page.Code = append(page.Code, strings.ReplaceAll(string(span), "\n", " "))
		}
		return ast.WalkContinue, nil
	})
	return page
}
