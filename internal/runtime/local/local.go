// Package local runs Kafka as child processes of this one, on Linux.
package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// HomeVariable names an unpacked Kafka to use instead of fetching one.
const HomeVariable = "KRAFTCHAOS_KAFKA_HOME"

// Runtime is the local runtime.
type Runtime struct {
	cache *cache.Cache
	java  java
}

// New finds Java, or says why this machine cannot run Kafka without Docker.
func New(ctx context.Context, cached *cache.Cache) (*Runtime, error) {
	if err := checkSystem(goruntime.GOOS); err != nil {
		return nil, err
	}
	found, err := findJava(ctx)
	if err != nil {
		return nil, err
	}
	return &Runtime{cache: cached, java: found}, nil
}

func checkSystem(system string) error {
	if system == "linux" {
		return nil
	}
	return errmsg.New(fmt.Errorf("%w: Docker is required on %s, because the local runtime needs Linux", runtime.ErrUnavailable, system)).
		Try("start Docker, and leave the choice of runtime open")
}

// Name implements runtime.Runtime.
func (*Runtime) Name() string { return "local" }

// Close implements runtime.Runtime.
func (*Runtime) Close() {}

// JavaHome is the folder of the Java that runs the nodes.
func (r *Runtime) JavaHome() string { return r.java.home }

// Install implements runtime.Runtime.
func (r *Runtime) Install(ctx context.Context, version string) (runtime.Kafka, error) {
	release, err := runtime.Release(version)
	if err != nil {
		return runtime.Kafka{}, err
	}
	libs, err := r.findLibs(ctx, release)
	if err != nil {
		return runtime.Kafka{}, err
	}
	if strings.Contains(libs, ":") {
		return runtime.Kafka{}, errmsg.New(fmt.Errorf("%s cannot be on a class path, because its name has a colon", libs)).
			Try("set " + cache.DirVariable + " or " + HomeVariable + " to a path without one")
	}
	entries, err := os.ReadDir(libs)
	if err != nil {
		return runtime.Kafka{}, errmsg.New(fmt.Errorf("read Kafka's jars: %w", err)).
			Try("point " + HomeVariable + " at the folder that holds bin and libs, or unset it")
	}

	kafka := runtime.Kafka{Origin: "Java " + r.java.version, Java: r.java.program()}
	var jars []string
	identity := []string{r.java.home, r.java.version}
	for _, entry := range entries {
		path := filepath.Join(libs, entry.Name())
		if info, err := os.Stat(path); err == nil && strings.HasSuffix(path, ".jar") {
			jars, kafka.ClassPath = append(jars, entry.Name()), append(kafka.ClassPath, path)
			identity = append(identity, fmt.Sprint(path, info.Size(), info.ModTime().Unix()))
		}
	}
	kafka.Key = cache.Key(identity...)
	if kafka.Version, err = runtime.CheckRelease(jars, version, libs, HomeVariable); err != nil {
		return runtime.Kafka{}, err
	}
	return kafka, nil
}

func (r *Runtime) findLibs(ctx context.Context, release string) (string, error) {
	if home := os.Getenv(HomeVariable); home != "" {
		return filepath.Abs(filepath.Join(strings.ReplaceAll(home, "{version}", release), "libs"))
	}
	return r.fetch(ctx, release)
}
