package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/child"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

const (
	minimumJava = 17
	installJava = "install Java 17 or newer, and point JAVA_HOME or PATH at it"
)

type java struct {
	home, version string
}

// program is the real binary. The java on PATH may be a version manager's script, which would not forward signals.
func (j java) program() string { return filepath.Join(j.home, "bin", "java") }

func findJava(ctx context.Context) (java, error) {
	name := "java"
	if home := os.Getenv("JAVA_HOME"); home != "" {
		name = java{home: home}.program()
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return java{}, errmsg.New(fmt.Errorf("%w: found no Java: %w", runtime.ErrUnavailable, err)).Try(installJava)
	}
	output, err := child.Output(exec.CommandContext(ctx, program, "-XX:-UsePerfData", "-XshowSettings:properties", "-version"))
	if ctx.Err() != nil {
		return java{}, context.Cause(ctx)
	}
	found := java{home: property(output, "java.home"), version: property(output, "java.runtime.version")}
	if err != nil || found.home == "" {
		return java{}, errmsg.New(fmt.Errorf("%w: %s does not work", runtime.ErrUnavailable, program)).
			With("it said", errmsg.Tail(output, 5)).Try(installJava)
	}
	// Java 8 calls itself 1.8, which is also below the minimum.
	major, _, _ := strings.Cut(property(output, "java.specification.version"), ".")
	if number, _ := strconv.Atoi(major); number < minimumJava {
		return java{}, errmsg.New(fmt.Errorf("%w: %s is Java %s, and Kafka 4 needs %d or newer",
			runtime.ErrUnavailable, program, found.version, minimumJava)).Try(installJava)
	}
	return found, nil
}

func property(settings, name string) string {
	match := regexp.MustCompile(`(?m)^\s*` + regexp.QuoteMeta(name) + ` = (.*)$`).FindStringSubmatch(settings)
	if match == nil {
		return ""
	}
	return match[1]
}

// environment leaves out JAVA_TOOL_OPTIONS and similar variables, whose flags could clash with the
// nodes' own, and sets a locale in which Java can open any file name.
func environment() []string {
	kept := []string{"LC_ALL=C.UTF-8"}
	for _, name := range []string{"PATH", "HOME", "TZ", "LD_LIBRARY_PATH"} {
		if value, set := os.LookupEnv(name); set {
			kept = append(kept, name+"="+value)
		}
	}
	return kept
}
