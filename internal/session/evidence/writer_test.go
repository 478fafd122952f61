package evidence_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
)

func remove(g Gomega, w *evidence.Writer) {
	_ = w.Close(evidence.Closed{})
	g.Expect(w.Remove()).To(Succeed())
}

func TestRunsThatOverlapGetTheirOwnFoldersAndTheLastRemovesWhatWasMade(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	root := filepath.Join(dir, "build", "evidence")
	first, second := evidence.Create(root, evidence.Manifest{Name: "TestOrders/a b"}), evidence.Create(root, evidence.Manifest{Name: "TestOrders/a b"})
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
		g, root := NewWithT(t), filepath.Join(t.TempDir(), evidence.DefaultRoot)
		g.Expect(create(root)).To(Succeed())
		remove(g, evidence.Create(root, evidence.Manifest{Name: "run"}))
		g.Expect(root).To(BeAnExistingFile(), name)
	}
}

func TestAWriterThatFailsSaysWhyAndDisturbsNobody(t *testing.T) {
	g, w := NewWithT(t), evidence.Create(t.TempDir(), evidence.Manifest{})
	g.Expect(os.Mkdir(filepath.Join(w.Dir(), "program.log"), 0o755)).To(Succeed())
	g.Expect(w.Write([]byte("output"))).To(Equal(6))
	g.Expect(w.Close(evidence.Closed{})).To(MatchError(ContainSubstring("program.log")))
	g.Expect(filepath.Join(w.Dir(), "history.jsonl")).NotTo(BeAnExistingFile(), "no last line vouches for it")
}
