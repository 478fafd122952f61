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

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page Page) (names []string) {
	for _, heading := range page.Headings {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	pages, headings, inReadme := Read(t, root), map[string][]string{}, map[string]bool{"README.md": true}
	for _, page := range pages {
		headings[page.Path] = anchors(page)
	}
	for _, page := range pages {
		for _, link := range page.Links {
			if strings.HasPrefix(link, "https://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := page.Path
			if file != "" {
				target = path.Join(path.Dir(page.Path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page.Path, link, err)
			} else if anchor != "" && !slices.Contains(headings[target], anchor) {
				t.Errorf("%s links to %s, and that page has only %v", page.Path, link, headings[target])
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
