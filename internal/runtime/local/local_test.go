package local

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/janitor"
)

func TestOtherSystemsAreToldToUseDocker(t *testing.T) {
	g := NewWithT(t)
	g.Expect(checkSystem("linux")).To(Succeed())
	for _, system := range []string{"darwin", "windows"} {
		g.Expect(checkSystem(system)).To(And(MatchError(runtime.ErrUnavailable), MatchError(ContainSubstring("Docker is required on "+system))))
	}
}

func TestAnUnpackedKafkaIsFoundByItsVersion(t *testing.T) {
	g, homes := NewWithT(t), t.TempDir()
	libs := filepath.Join(homes, "4.1.2", "libs")
	g.Expect(os.MkdirAll(libs, 0o755)).To(Succeed())
	for _, name := range []string{"zstd.jar", "kafka_2.13-4.1.2.jar", "NOTICE"} {
		g.Expect(os.WriteFile(filepath.Join(libs, name), nil, 0o644)).To(Succeed())
	}
	t.Setenv(HomeVariable, filepath.Join(homes, "{version}"))
	kafka, err := new(Runtime).Install(t.Context(), "4.1")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(kafka.Version).To(Equal("4.1.2"))
	g.Expect(kafka.ClassPath).To(Equal([]string{filepath.Join(libs, "kafka_2.13-4.1.2.jar"), filepath.Join(libs, "zstd.jar")}))

	g.Expect(os.WriteFile(filepath.Join(libs, "zstd.jar"), []byte("patched"), 0o644)).To(Succeed())
	g.Expect(new(Runtime).Install(t.Context(), "4.1")).NotTo(HaveField("Key", kafka.Key), "the class-data archive would no longer fit")

	t.Setenv(HomeVariable, filepath.Dir(libs))
	g.Expect(new(Runtime).Install(t.Context(), "")).To(HaveField("Version", "4.1.2"))
	g.Expect(new(Runtime).Install(t.Context(), "4.4")).Error().To(MatchError(ContainSubstring("holds Kafka 4.1.2, not the 4.4 that was asked for")))
}

func TestSweepRemovesOnlyTheFoldersOfDeadOwners(t *testing.T) {
	g, temp := NewWithT(t), t.TempDir()
	spared := []string{folderPrefix + janitor.Owner() + "-abc", folderPrefix + "notes", "other"}
	// No process has an id this high.
	dead := fmt.Sprint(folderPrefix, janitor.Owner()[:len("00000000.")], 1<<30, "-abc")
	for _, name := range append(spared, dead) {
		g.Expect(os.Mkdir(filepath.Join(temp, name), 0o755)).To(Succeed())
	}
	sweep(temp)
	g.Expect(os.ReadDir(temp)).To(And(HaveLen(len(spared)), Not(ContainElement(HaveField("Name()", dead)))))
}

func TestNodesDoNotInheritJVMOptions(t *testing.T) {
	t.Setenv("JAVA_TOOL_OPTIONS", "-XX:+UseG1GC")
	NewWithT(t).Expect(environment()).To(And(ContainElement(HavePrefix("PATH=")), Not(ContainElement(HavePrefix("JAVA_")))))
}
