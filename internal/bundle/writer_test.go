package bundle_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/internal/bundle"
)

func remove(g Gomega, w *bundle.Writer) {
	_ = w.Close(bundle.Closed{})
	g.Expect(w.Remove()).To(Succeed())
}

func TestRunsThatOverlapGetTheirOwnFoldersAndTheLastRemovesWhatWasMade(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	root := filepath.Join(dir, "build", "evidence")
	first, second := bundle.Create(root, bundle.Manifest{Name: "TestOrders/a b"}), bundle.Create(root, bundle.Manifest{Name: "TestOrders/a b"})
	g.Expect(first.Dir()).To(And(MatchRegexp(`TestOrders_a_b.\d{8}T\d{6}$`), Not(Equal(second.Dir()))))
	remove(g, first)
	g.Expect(second.Dir()).To(BeADirectory())
	remove(g, second)
	g.Expect(os.ReadDir(dir)).To(BeEmpty())
}

func TestRemoveSparesWhatIsTheUsers(t *testing.T) {
	for name, create := range map[string]func(path string) error{
		"a file": func(path string) error { return os.WriteFile(path, nil, 0o644) },
		"a link": func(path string) error { return os.Symlink(t.TempDir(), path) },
	} {
		g, root := NewWithT(t), filepath.Join(t.TempDir(), bundle.DefaultRoot)
		g.Expect(create(root)).To(Succeed())
		remove(g, bundle.Create(root, bundle.Manifest{Name: "run"}))
		g.Expect(root).To(BeAnExistingFile(), name)
	}
}

func TestAWriterThatFailsSaysWhyAndDisturbsNobody(t *testing.T) {
	g, w := NewWithT(t), bundle.Create(t.TempDir(), bundle.Manifest{})
	g.Expect(os.Mkdir(filepath.Join(w.Dir(), "program.log"), 0o755)).To(Succeed())
	g.Expect(w.Write([]byte("output"))).To(Equal(6))
	g.Expect(w.Close(bundle.Closed{})).To(MatchError(ContainSubstring("program.log")))
	g.Expect(filepath.Join(w.Dir(), "history.jsonl")).NotTo(BeAnExistingFile(), "no last line vouches for it")
}
