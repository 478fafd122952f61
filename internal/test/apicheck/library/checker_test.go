package library

import (
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

const sample = `package api

import engine "` + module + `/internal/before"

type Cluster struct {
	Name   string "json:\"name\""
	engine *engine.Engine
}

func (*Cluster) Stop(force bool) {}
`

// loadSample loads a module whose one public package has this source.
func loadSample(t *testing.T, source string) []*types.Package {
	t.Helper()
	dir := t.TempDir()
	engine := &fstest.MapFile{Data: []byte("package engine\ntype Engine struct{}")}
	if err := os.CopyFS(dir, fstest.MapFS{
		"go.mod":                    {Data: []byte("module " + module + "\ngo 1.26")},
		"api/api.go":                {Data: []byte(source)},
		"internal/before/engine.go": engine,
		"internal/after/engine.go":  engine,
	}); err != nil {
		t.Fatal(err)
	}
	return publicPackages(t, dir)
}

func TestTheChecksFindPlantedChanges(t *testing.T) {
	released := filepath.Join(t.TempDir(), "released.zip")
	record(t, released, loadSample(t, sample))
	for name, c := range map[string]struct{ from, to, want string }{
		"a moved internal package": {"internal/before", "internal/after", ""},
		"a renamed parameter":      {"force", "now", ""},
		"a new method":             {"{}", "{}\nfunc (*Cluster) Start() {}", ""},
		"a removed method":         {"Stop", "stop", "./api.(*Cluster).Stop: removed"},
		"a changed parameter":      {"force bool", "force int", "./api.(*Cluster).Stop: changed from func(bool) to func(int)"},
		"a changed tag":            {`\"name\"`, `\"id\"`, "./api.Cluster.Name: tag changed from `json:\"name\"` to `json:\"id\"`"},
		"an internal result":       {"{}", "{}\nfunc (*Cluster) All() (all map[int][]*engine.Engine) { return }", "./api.Cluster.All exposes ./internal/before.Engine"},
		"an internal field":        {"engine *engine", "Engine *engine", "./api.Cluster.Engine exposes ./internal/before.Engine"},
		"an alias of an internal":  {"{}", "{}\ntype Engine = engine.Engine", "./api.Engine exposes ./internal/before.Engine"},
	} {
		t.Run(name, func(t *testing.T) {
			if !strings.Contains(sample, c.from) {
				t.Fatalf("the sample has no %q", c.from)
			}
			changed := loadSample(t, strings.Replace(sample, c.from, c.to, 1))
			if got := strings.Join(append(incompatibleChanges(recorded(t, released), changed), privateTypes(changed)...), "\n"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
