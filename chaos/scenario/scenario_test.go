package scenario_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos/scenario"
	"github.com/kraftchaos/kraftchaos/harness"
)

func TestRun(t *testing.T) { scenario.Run(t, "testdata/retries.yaml") }

// failing catches the failure of a test.
type failing struct {
	testing.TB
	message string
}

func (f *failing) Fatal(args ...any) {
	f.message = fmt.Sprint(args...)
	runtime.Goexit()
}

func failureOf(t *testing.T, file string) string {
	caught := &failing{TB: t}
	var running sync.WaitGroup
	running.Go(func() { scenario.Run(caught, file) })
	running.Wait()
	return caught.message
}

func edited(t *testing.T, old, replacement string) string {
	content, err := os.ReadFile("testdata/retries.yaml")
	file := filepath.Join(t.TempDir(), "edited.yaml")
	NewWithT(t).Expect(errors.Join(err, os.WriteFile(file, bytes.Replace(content, []byte(old), []byte(replacement), 1), 0o644))).To(Succeed())
	return file
}

func TestAMistakeFailsTheTest(t *testing.T) {
	g, file := NewWithT(t), edited(t, "drop", "dorp")
	g.Expect(scenario.Validate("leader-crash")).To(Succeed())
	g.Expect(scenario.Validate(file)).To(MatchError(harness.ErrInvalid))
	g.Expect(failureOf(t, file)).To(HavePrefix(file + `:12:13: unknown fault "dorp"`))
}

// firstLog ends a test at its first log line.
type firstLog struct{ *failing }

func (f firstLog) Log(args ...any) { f.Fatal(args...) }

func TestAWarningComesBeforeTheCluster(t *testing.T) {
	caught, file := firstLog{&failing{TB: t}}, filepath.Join(t.TempDir(), "empty.yaml")
	NewWithT(t).Expect(os.WriteFile(file, []byte("version: 1\nchecks: [exactly-once]\n"), 0o644)).To(Succeed())
	var running sync.WaitGroup
	running.Go(func() { scenario.Run(caught, file) })
	running.Wait()
	NewWithT(t).Expect(caught.message).To(MatchRegexp("^warning: .*exactly-once can only be inconclusive"))
}

func TestABrokenPromiseFailsTheTest(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a cluster of its own")
	}
	t.Setenv("KRAFTCHAOS_ARTIFACTS", t.TempDir())
	failure := failureOf(t, edited(t, "produce: {topic: orders", "produce: {idempotence: false, topic: orders"))
	NewWithT(t).Expect(failure).To(And(HavePrefix("no-duplicates broken"), ContainSubstring("report.html")))
}
