package classes_test

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/runtime/local"
)

var update = flag.Bool("update", false, "write the classes instead of comparing them")

func TestClassFilesMatchTheirSources(t *testing.T) {
	// Other javac versions produce different bytes from the same source.
	if version, _ := exec.CommandContext(t.Context(), "javac", "-version").Output(); !bytes.HasPrefix(version, []byte("javac 17")) {
		if *update {
			t.Fatal("put JDK 17's javac first on PATH")
		}
		t.Skip("the javac on PATH is not JDK 17's")
	}
	compiled := t.TempDir()
	sources, _ := filepath.Glob("*.java")
	arguments := append([]string{"-J-XX:TieredStopAtLevel=1", "-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-cp", kafkaJars(t), "-d", compiled}, sources...)
	if output, err := exec.CommandContext(t.Context(), "javac", arguments...).CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, output)
	}
	classes, err := os.ReadDir(compiled)
	if err != nil || len(classes) != len(sources) {
		t.Fatalf("%d sources gave %v (%v); each must compile to one class, as only that one is embedded", len(sources), classes, err)
	}
	for _, class := range classes {
		fresh, err := os.ReadFile(filepath.Join(compiled, class.Name()))
		if err == nil && *update {
			err = os.WriteFile(class.Name(), fresh, 0o644)
		}
		if committed, _ := os.ReadFile(class.Name()); err != nil || !bytes.Equal(committed, fresh) {
			t.Errorf("%s does not match its source (%v); run go generate ./internal/cluster/classes", class.Name(), err)
		}
	}
}

func kafkaJars(t *testing.T) string {
	t.Helper()
	cached, err := cache.Open(t.Output())
	if err != nil {
		t.Fatal(err)
	}
	host, err := local.New(t.Context(), cached)
	if err != nil {
		t.Skip(err)
	}
	kafka, err := host.Install(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(kafka.ClassPath, string(filepath.ListSeparator))
}
