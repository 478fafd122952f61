package docker

import (
	"debug/elf"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestWithHubPrefix(t *testing.T) {
	g := NewWithT(t)
	g.Expect(withHubPrefix("apache/kafka:4.4.0", "")).To(Equal("apache/kafka:4.4.0"))
	g.Expect(withHubPrefix("apache/kafka:4.4.0", "mirror.example/hub/")).To(Equal("mirror.example/hub/apache/kafka:4.4.0"))
	for _, image := range []string{"registry.example/kafka", "localhost/kafka", "host:5000/kafka", sidecarRepository} {
		g.Expect(withHubPrefix(image, "mirror.example")).To(Equal(image))
	}
}

// An installed command has no module around it, and must build the sidecar from what it embeds.
func TestTheSidecarBuildsOutsideAnyModule(t *testing.T) {
	if testing.Short() {
		t.Skip("this compiles the sidecar and its dependencies; make test-all runs it")
	}
	g, nowhere := NewWithT(t), t.TempDir()
	g.Expect(hasSidecarSources(t.Context(), startDir)).To(BeTrue())
	g.Expect(hasSidecarSources(t.Context(), nowhere)).To(BeFalse())

	output := filepath.Join(t.TempDir(), sidecarProgram)
	g.Expect(buildSidecar(t.Context(), goruntime.GOARCH, nowhere, output, t.TempDir())).To(Succeed())
	program, err := elf.Open(output)
	g.Expect(err).NotTo(HaveOccurred())
	defer program.Close()
	g.Expect(program.ImportedLibraries()).To(BeEmpty(), "its image has no libraries")
}

func TestTheEmbeddedSourcesHoldEveryFileOfTheSidecar(t *testing.T) {
	g := NewWithT(t)
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f",
		`{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}`, path.Join(module, sidecarPackage))
	list.Env = append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	listed, err := list.Output()
	g.Expect(err).NotTo(HaveOccurred())
	var needed []string
	for file := range strings.FieldsSeq(string(listed)) {
		name, ours := strings.CutPrefix(file, module+"/internal/")
		if ours && path.Base(name) != "source.go" && name != "runtime/agent/owner.go" {
			needed = append(needed, "internal/"+name)
		}
	}
	g.Expect(slices.Collect(maps.Keys(sidecarSources()))).To(ConsistOf(needed))
}
