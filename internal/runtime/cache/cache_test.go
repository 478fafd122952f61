package cache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, progress io.Writer) *Cache {
	t.Setenv(DirVariable, t.TempDir())
	c, err := Open(progress)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return c
}

func counted(builds *atomic.Int32) Entry {
	return Entry{Name: "jars", Doing: "fetching", Build: func(_ context.Context, dir, _ string) error {
		builds.Add(1)
		return os.WriteFile(filepath.Join(dir, "a.jar"), []byte("whole"), 0o644)
	}}
}

func TestConcurrentFirstUseBuildsOnce(t *testing.T) {
	g, c := NewWithT(t), open(t, io.Discard)
	var builds atomic.Int32
	var users errgroup.Group
	for range 16 {
		users.Go(func() error {
			dir, err := c.Ensure(t.Context(), counted(&builds))
			if err == nil {
				_, err = os.Stat(filepath.Join(dir, "a.jar"))
			}
			return err
		})
	}
	g.Expect(users.Wait()).To(Succeed())
	g.Expect(builds.Load()).To(BeEquivalentTo(1))
}

func TestDamageIsRebuilt(t *testing.T) {
	write := func(name, content string) func(string) error {
		return func(dir string) error { return os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644) }
	}
	for name, damage := range map[string]func(dir string) error{
		"a changed byte":    write("a.jar", "whale"),
		"a foreign file":    write("b.jar", ""),
		"a torn manifest":   write(manifestName, `{"a.j`),
		"a missing file":    func(dir string) error { return os.Remove(filepath.Join(dir, "a.jar")) },
		"no manifest":       func(dir string) error { return os.Remove(filepath.Join(dir, manifestName)) },
		"a file, no folder": func(dir string) error { return errors.Join(os.RemoveAll(dir), os.WriteFile(dir, nil, 0o644)) },
	} {
		t.Run(name, func(t *testing.T) {
			var progress bytes.Buffer
			var builds atomic.Int32
			g, c := NewWithT(t), open(t, &progress)
			dir, err := c.Ensure(t.Context(), counted(&builds))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(progress.String()).To(Equal("kraftchaos: fetching (first run only)\n"))
			g.Expect(damage(dir)).To(Succeed())

			g.Expect(c.Ensure(t.Context(), counted(&builds))).To(Equal(dir))
			g.Expect(builds.Load()).To(BeEquivalentTo(2))
			g.Expect(os.ReadFile(filepath.Join(dir, "a.jar"))).To(BeEquivalentTo("whole"))
			g.Expect(progress.String()).To(ContainSubstring("the cached jars is damaged"))
		})
	}
}

func TestAFailedOrKilledBuildLeavesNoEntry(t *testing.T) {
	g, c := NewWithT(t), open(t, io.Discard)
	killed := filepath.Join(c.root, "jars.partial", "entry")
	g.Expect(errors.Join(os.MkdirAll(killed, 0o755), os.WriteFile(filepath.Join(killed, "half.jar"), nil, 0o644))).To(Succeed())
	_, err := c.Ensure(t.Context(), Entry{Name: "jars", Build: func(_ context.Context, dir, _ string) error {
		g.Expect(os.ReadDir(dir)).To(BeEmpty())
		return io.ErrUnexpectedEOF
	}})
	g.Expect(err).To(MatchError(io.ErrUnexpectedEOF))
	g.Expect(filepath.Glob(filepath.Join(c.root, "*"))).To(ConsistOf(HaveSuffix("jars.lock")))
}

func TestAWaitForTheLockEndsWithItsContext(t *testing.T) {
	g, c := NewWithT(t), open(t, io.Discard)
	unlock, err := c.Lock(t.Context(), "maven", "running Maven")
	g.Expect(err).NotTo(HaveOccurred())
	defer unlock()
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(io.EOF)
	g.Expect(c.Lock(ctx, "maven", "running Maven")).Error().To(MatchError("wait for another run that is running Maven: EOF"))
}

func TestAnUnusableFolderNamesTheVariable(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "file")
	g.Expect(os.WriteFile(file, nil, 0o644)).To(Succeed())
	t.Setenv(DirVariable, file)
	g.Expect(Open(io.Discard)).Error().To(MatchError(ContainSubstring("set KRAFTCHAOS_CACHE to a writable folder")))
}

func TestSlowWorkIsAnnouncedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var progress bytes.Buffer
		done := (&Cache{progress: &progress}).Announce("fetching")
		<-time.After(15 * time.Second) // on the bubble's clock
		done()
		NewWithT(t).Expect(progress.String()).To(Equal("kraftchaos: fetching (first run only)\nkraftchaos: still fetching, 10s so far\n"))
	})
}

func TestKeyTellsPartsApart(t *testing.T) {
	NewWithT(t).Expect(Key("ab", "c")).NotTo(Equal(Key("a", "bc")))
}
