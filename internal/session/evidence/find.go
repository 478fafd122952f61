package evidence

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// Find returns the folder of every run in or below dir, at any depth. It includes runs that Read will refuse,
// such as one without its manifest, so that no run is skipped silently. The error lists the folders that it could not search.
func Find(dir string) ([]string, error) { return find(dir, map[string]bool{}) }

// runFolder matches the names that Create gives.
var runFolder = regexp.MustCompile(`^\d{8}T\d{6}(-\d+)?$`)

func find(dir string, visited map[string]bool) (runs []string, err error) {
	// Links are followed, and may form a loop.
	resolved, err := filepath.Abs(dir)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil || visited[resolved] {
		return nil, err
	}
	visited[resolved] = true
	entries, err := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return belongsToRun(dir, entry.Name()) }) {
		runs = append(runs, dir)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
			below, belowErr := find(path, visited)
			runs, err = append(runs, below...), errors.Join(err, belowErr)
		}
	}
	// A run's folder may be empty, or hold only its report or compressed files.
	if len(runs) == 0 && runFolder.MatchString(filepath.Base(dir)) {
		runs = append(runs, dir)
	}
	return runs, err
}

var nodeLog = regexp.MustCompile(`^node-\d+\.log$`)

// belongsToRun reports whether a file is part of a bundle. Other tools write a manifest.json too, but one without a format.
func belongsToRun(dir, name string) bool {
	if name != manifestFile {
		return judgedFrom(name) || name == outputFile || nodeLog.MatchString(name)
	}
	var fields map[string]json.RawMessage
	content, _ := os.ReadFile(filepath.Join(dir, name))
	_ = json.Unmarshal(content, &fields)
	return !json.Valid(content) || fields["format"] != nil
}
