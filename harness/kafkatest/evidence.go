package kafkatest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/advice"
)

const (
	artifactsVariable = "KRAFTCHAOS_ARTIFACTS"
	maxFolderName     = 100
)

// evidence saves what is known so far, and returns the lines that say where, and how to run the test again.
func (k *Cluster) evidence() string {
	_, plain := k.t.(*testing.T)
	rerun := advice.Table([]advice.Line{{Label: "rerun", Text: rerunCommand(k.t.Name(), plain, k.cluster.Config().Seed)}})
	return k.keep(k.cluster.Logs(), k.cluster.Recorder().Events()) + strings.TrimRight(rerun, "\n")
}

// keep writes the nodes' logs and the timeline, and returns the line that says where.
func (k *Cluster) keep(logs map[int]string, events []history.Event) string {
	files := map[string]string{}
	for id, log := range logs {
		files[fmt.Sprintf("node-%d.log", id)] = log
	}
	for _, event := range events {
		files["timeline.txt"] += event.String() + "\n"
	}
	var err error
	if k.evidenceDir == "" {
		k.evidenceDir, err = makeEvidenceDir(k.t.Name())
	}
	for name, content := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(k.evidenceDir, name), []byte(content), 0o644)
		}
	}
	where := k.evidenceDir
	if err != nil {
		where = fmt.Sprintf("not kept: %v; set %s to a writable folder", err, artifactsVariable)
	}
	return advice.Table([]advice.Line{{Label: "evidence", Text: where}})
}

var unsafeInPath = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func makeEvidenceDir(testName string) (string, error) {
	folder := unsafeInPath.ReplaceAllString(testName, "_")
	parent := filepath.Join(cmp.Or(os.Getenv(artifactsVariable), "artifacts"), folder[:min(len(folder), maxFolderName)])
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return "", err
	}
	stamp := time.Now().UTC().Format("20060102T150405")
	// A test may have several clusters, or run several times in a second.
	for n, dir := 2, filepath.Join(parent, stamp); ; n++ {
		err := os.Mkdir(dir, 0o755)
		if err == nil {
			return dir, nil
		}
		if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		dir = filepath.Join(parent, fmt.Sprintf("%s-%d", stamp, n))
	}
}

// rerunCommand selects a plain test by -run, and a Ginkgo spec by its text.
func rerunCommand(name string, plain bool, seed uint64) string {
	selection := ". -ginkgo.focus " + shellQuote(regexp.QuoteMeta(name))
	if plain {
		levels := strings.Split(name, "/")
		for i, level := range levels {
			levels[i] = "^" + regexp.QuoteMeta(level) + "$"
		}
		selection = "-run " + shellQuote(strings.Join(levels, "/")) + " ."
	}
	return fmt.Sprintf("KRAFTCHAOS_SEED=%d go test %s", seed, selection)
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
