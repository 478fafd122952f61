package examples

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// Each module that kafkatest needs ends up in the user's go.mod, so adding one has to be a decision.
func TestTheDocsListWhatKafkatestAddsToAModule(t *testing.T) {
	g := NewWithT(t)
	var needed []string
	// go mod tidy covers every system. Each of these needs a module that the others do not.
	for _, platform := range []string{"linux/amd64", "darwin/arm64", "windows/amd64", "plan9/amd64", "aix/ppc64"} {
		system, architecture, _ := strings.Cut(platform, "/")
		list := exec.CommandContext(t.Context(), "go", "list", "-e", "-deps", "-tags=kraftchaos_never",
			"-f={{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", "../harness/kafkatest")
		list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=1"), t.Output()
		modules, err := list.Output()
		g.Expect(err).NotTo(HaveOccurred())
		needed = append(needed, strings.Fields(string(modules))...)
	}
	needed = slices.Compact(slices.Sorted(slices.Values(needed)))

	page, err := os.ReadFile("../docs/dependencies.md")
	g.Expect(err).NotTo(HaveOccurred())
	section, _, _ := strings.Cut(string(page), "\n## Upgrading")
	var listed []string
	for _, match := range regexp.MustCompile("`([a-z.]+\\.[a-z]+/[^` ]+)`").FindAllStringSubmatch(section, -1) {
		listed = append(listed, match[1])
	}
	g.Expect(needed).To(ConsistOf(listed), "do without the extra module, or update the table in docs/dependencies.md")
	g.Expect(section).To(MatchRegexp(`\b%d other modules`, len(needed)))
}
