package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
)

var extensions = map[string]string{"go": ".go", "python": ".py", "java": ".java", "js": ".js"}

func TestEverySnippetIsChecked(t *testing.T) {
	pages := Read(t, root)
	sources := testedSources(t)
	for _, page := range pages {
		for _, fence := range page.Fences {
			var err error
			switch extension, isCode := extensions[fence.Language]; {
			case isCode:
				if !slices.ContainsFunc(sources[extension], func(source string) bool { return isExcerpt(fence.Text, source) }) {
					err = errors.New("no example or test has these lines; copy them from one")
				}
			case fence.Language == "yaml" && strings.HasPrefix(fence.Text, "version:"):
				err = checkScenario(fence.Text)
			case fence.Language == "yaml":
				err = checkWorkflow(t, fence.Text)
			case fence.Language == "sh":
				err = checkScript(t, fence.Text)
			case fence.Language != "text":
				err = fmt.Errorf("nothing checks the language %q; mark plain output as text", fence.Language)
			}
			if err != nil {
				t.Errorf("%s: %v", fence.At, err)
			}
		}
	}
}

func TestCommandsInTheProse(t *testing.T) {
	for _, page := range Read(t, root) {
		for _, span := range page.Code {
			if words := strings.Fields(span); len(words) > 1 && slices.Contains(programs, words[0]) {
				if err := checkScript(t, span); err != nil {
					t.Errorf("%s: %v", page.Path, err)
				}
			}
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// testedSources returns the examples, and the tests of the public packages, by extension. CI compiles and runs them all.
func testedSources(t *testing.T) map[string][]string {
	t.Helper()
	sources := map[string][]string{}
	for _, folder := range []string{"examples", "languages", "suites", "harness", "chaos", "fixtures"} {
		err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if entry.IsDir() && slices.Contains([]string{"testdata", "vendor", "target", "node_modules", ".venv"}, entry.Name()) {
				return fs.SkipDir
			}
			if extension := filepath.Ext(path); entry.Type().IsRegular() && (extension != ".go" || strings.HasSuffix(path, "_test.go")) {
				sources[extension] = append(sources[extension], read(t, path))
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return sources
}

var lineStart = regexp.MustCompile(`(?m)^(.)`)

// isExcerpt reports whether the source has the snippet's lines, in a row and at any depth.
func isExcerpt(snippet, source string) bool {
	first, _, _ := strings.Cut(snippet, "\n")
	for line := range strings.SplitSeq(source, "\n") {
		indent, found := strings.CutSuffix(line, first)
		if found && strings.TrimSpace(indent) == "" && strings.Contains("\n"+source, "\n"+lineStart.ReplaceAllString(snippet, indent+"$1")) {
			return true
		}
	}
	return false
}

func checkScenario(text string) error {
	scenario, err := file.Parse("snippet.yaml", []byte(text), "")
	if err != nil {
		return err
	}
	if warnings := scenario.Warnings(""); len(warnings) > 0 {
		return fmt.Errorf("%v", warnings)
	}
	return nil
}

// checkWorkflow compares the steps of a GitHub workflow, or of one job, with our own workflow and action.
func checkWorkflow(t *testing.T, text string) error {
	t.Helper()
	type job struct {
		Steps []struct {
			Uses, Run string
			With      map[string]string
		}
	}
	var workflow struct{ Jobs map[string]job }
	var alone job
	var action struct{ Inputs map[string]any }
	err := errors.Join(yaml.Unmarshal([]byte(text), &workflow), yaml.Unmarshal([]byte(text), &alone), yaml.Unmarshal([]byte(read(t, "action/action.yml")), &action))
	steps := alone.Steps
	for _, job := range workflow.Jobs {
		steps = append(steps, job.Steps...)
	}
	if err == nil && (len(steps) == 0 || steps[0].Uses+steps[0].Run == "") {
		return errors.New("this is neither a workflow nor a whole scenario, which starts with its version")
	}
	for _, step := range steps {
		switch {
		case step.Run != "":
			err = errors.Join(err, checkScript(t, step.Run))
		case strings.Contains(step.Uses, "/kraftchaos/action@"):
			for input := range step.With {
				if action.Inputs[input] == nil {
					err = errors.Join(err, fmt.Errorf("the action has no input %s", input))
				}
			}
		case !strings.Contains(read(t, ".github/workflows/test.yml"), "uses: "+step.Uses+"\n"):
			err = errors.Join(err, fmt.Errorf("our own workflow does not use %q", step.Uses))
		}
	}
	return err
}

// programs are all that the manual asks a reader to run. For most, only the paths in their arguments can be checked here.
var programs = []string{"kraftchaos", "make", "go", "mvn", "python3", "pip", "docker", "kubectl", "curl", "jq", "sed", "find", "."}

func checkScript(t *testing.T, script string) error {
	t.Helper()
	commands, err := Commands(script)
	for _, words := range commands {
		folder := "."
		switch {
		case !slices.Contains(programs, words[0]):
			err = errors.Join(err, fmt.Errorf("%s is none of the programs %v", words[0], programs))
		case words[0] == "make":
			for _, word := range words[1:] {
				if !assignment.MatchString(word) && !strings.Contains(read(t, "Makefile"), "\n"+word+":") {
					err = errors.Join(err, fmt.Errorf("the Makefile has no target %s", word))
				}
			}
		case len(words) > 2 && words[0] == "go" && words[1] == "-C":
			folder, words = words[2], words[2:]
		}
		// What follows -- is the reader's own program.
		if dashes := slices.Index(words, "--"); dashes >= 0 {
			words = words[:dashes]
		}
		for _, word := range words[1:] {
			if ownPath.MatchString(word) {
				// The reader creates a .venv.
				path, _, _ := strings.Cut(strings.TrimSuffix(word, "..."), ".venv")
				_, missing := os.Stat(filepath.Join(folder, path))
				err = errors.Join(err, missing)
			}
		}
	}
	return err
}

var assignment = regexp.MustCompile(`^\w+=`)

// ownPath matches a path in this repository, as opposed to one of the reader's.
var ownPath = regexp.MustCompile(`^(\.|examples|languages|docker)/`)
