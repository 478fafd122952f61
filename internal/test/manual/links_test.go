package manual

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

var (
	link        = regexp.MustCompile(`\]\(([^)]*)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page Page) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(page.Prose, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	pages, headings, inReadme := Read(t, root), map[string][]string{}, map[string]bool{"README.md": true}
	for _, page := range pages {
		headings[page.Path] = anchors(page)
	}
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(page.Prose, -1) {
			if strings.HasPrefix(match[1], "https://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page.Path
			if file != "" {
				target = path.Join(path.Dir(page.Path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page.Path, match[1], err)
			} else if anchor != "" && !slices.Contains(headings[target], anchor) {
				t.Errorf("%s links to %s, and that page has only %v", page.Path, match[1], headings[target])
			}
			inReadme[target] = inReadme[target] || page.Path == "README.md"
		}
	}
	for _, page := range pages {
		if !inReadme[page.Path] {
			t.Errorf("README.md does not link to %s", page.Path)
		}
	}
}
