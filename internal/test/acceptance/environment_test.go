//go:build linux

package acceptance

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/kraftchaos/kraftchaos/harness"
)

// failToStart returns the error of a start that must fail, and checks that nothing is left.
func failToStart(t *testing.T, config harness.Config) error {
	t.Helper()
	g, own := expectations(t), footprintOf(t, os.Getpid(), t.TempDir())
	t.Setenv("TMPDIR", own.temp)
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	config.Progress = io.Discard
	cluster, err := harness.Start(ctx, config)
	if err == nil {
		t.Fatal(errors.Join(errors.New("the cluster started"), cluster.Stop()))
	}
	t.Log(err)
	g.Expect(ctx.Err()).To(Succeed(), "the error must not wait for a deadline")
	g.Expect(own.all()).To(BeEmpty())
	return err
}

// explain matches an error that names a cause, and then a next step.
func explain(cause, next string) types.GomegaMatcher {
	return And(MatchError(ContainSubstring(cause)), MatchError(MatchRegexp(`(?m)^\s+try\s+.*`+next)))
}

func writeProgram(t *testing.T, name, script string) {
	t.Helper()
	writeFile(t, name, "#!/bin/sh\n"+script)
}

// bareMachine holds the variables under which there is no engine and no Java.
func bareMachine(t *testing.T) map[string]string {
	empty := t.TempDir()
	return map[string]string{
		"DOCKER_HOST": "unix://" + filepath.Join(empty, "docker.sock"), "PATH": empty, "JAVA_HOME": "",
		"KRAFTCHAOS_RUNTIME": "", "KRAFTCHAOS_IMAGE": "", "KRAFTCHAOS_KAFKA_HOME": "",
	}
}

func TestNoEngineAndNoJava(t *testing.T) {
	runtimeUnderTest(t)
	t.Run("Start names both", func(t *testing.T) {
		for name, value := range bareMachine(t) {
			t.Setenv(name, value)
		}
		_, err := harness.Start(t.Context(), harness.Config{})
		expectations(t).Expect(err).To(And(MatchError(harness.ErrNoRuntime),
			explain("no Docker engine answers", "start Docker"), explain("found no Java", "install Java 17")))
	})
	t.Run("a test fails", func(t *testing.T) {
		user := startSubject(t, "passes", bareMachine(t))
		expectations(t).Expect(user.wait()).To(And(ContainSubstring("--- FAIL"), ContainSubstring("environment: start cluster: no usable runtime")))
	})
	t.Run("a test that opts in skips", func(t *testing.T) {
		user := startSubject(t, "may skip", bareMachine(t))
		expectations(t).Expect(user.wait()).To(And(ContainSubstring("--- SKIP"), ContainSubstring("no usable runtime")))
	})
}

func TestAnUnusableJavaIsNamed(t *testing.T) {
	says := func(specification, version string) string {
		return "echo '    java.home = /jre\n    java.specification.version = " + specification + "\n    java.runtime.version = " + version + "' >&2"
	}
	for name, java := range map[string]struct{ script, message string }{
		"Java 8":  {says("1.8", "1.8.0_412-b08"), "is Java 1.8.0_412-b08, and Kafka 4 needs 17 or newer"},
		"Java 11": {says("11", "11.0.23+9"), "is Java 11.0.23+9, and Kafka 4 needs 17 or newer"},
		"broken":  {"echo 'libjli.so is missing'; exit 127", "libjli.so is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			runtimeUnderTest(t)
			home := t.TempDir()
			writeProgram(t, filepath.Join(home, "bin", "java"), java.script)
			t.Setenv("JAVA_HOME", home)
			expectations(t).Expect(failToStart(t, harness.Config{Runtime: harness.Local})).
				To(And(MatchError(harness.ErrNoRuntime), explain(java.message, "install Java 17")))
		})
	}
}

func TestAFolderWithoutKafkaIsNamed(t *testing.T) {
	onlyOn(t, harness.Local)
	g, home := expectations(t), t.TempDir()
	t.Setenv("KRAFTCHAOS_CACHE", t.TempDir())
	t.Setenv("KRAFTCHAOS_KAFKA_HOME", home)
	config := harness.Config{Kafka: "4.4"}
	g.Expect(failToStart(t, config)).To(explain("read Kafka's jars", "KRAFTCHAOS_KAFKA_HOME"))

	g.Expect(os.Mkdir(filepath.Join(home, "libs"), 0o755)).To(Succeed())
	g.Expect(failToStart(t, config)).To(explain("holds no Kafka server jar", "KRAFTCHAOS_KAFKA_HOME"))

	g.Expect(os.WriteFile(filepath.Join(home, "libs", "kafka_2.13-4.4.0.jar"), nil, 0o644)).To(Succeed())
	g.Expect(failToStart(t, config)).To(explain("Could not find or load main class", "jars are complete"))
}

func TestAFailedFetchIsExplained(t *testing.T) {
	onlyOn(t, harness.Local)
	tools := t.TempDir()
	writeProgram(t, filepath.Join(tools, "mvn"), "echo '[ERROR] Could not resolve dependencies'; echo '[ERROR] Re-run Maven using -X'; exit 1")
	t.Setenv("PATH", tools+":"+os.Getenv("PATH"))
	t.Setenv("KRAFTCHAOS_CACHE", t.TempDir())
	t.Setenv("KRAFTCHAOS_KAFKA_HOME", "")
	expectations(t).Expect(failToStart(t, harness.Config{})).To(explain("Could not resolve dependencies", "Maven reaches its repository"))
}

func TestANodeThatExitsDuringStartUpIsQuoted(t *testing.T) {
	runtimeUnderTest(t)
	g := expectations(t)
	// The timeout is longer than waitLimit, so only the exit can end the start.
	err := failToStart(t, harness.Config{Brokers: 2, Timeout: time.Hour, NodeSettings: map[int]map[string]string{2: {"num.io.threads": "many"}}})
	g.Expect(err).To(And(explain("node 2 exited with code 1", "check the settings"), MatchError(ContainSubstring("Invalid value many for configuration num.io.threads"))))
	failed, hasLogs := errors.AsType[*harness.StartError](err)
	g.Expect(hasLogs).To(BeTrue())
	g.Expect(failed.Logs).To(HaveKeyWithValue(2, ContainSubstring("ConfigException")))
}

func TestAnUnknownFeatureIsQuoted(t *testing.T) {
	runtimeUnderTest(t)
	err := failToStart(t, harness.Config{Brokers: 1, Features: map[string]int{"grup.version": 1}})
	expectations(t).Expect(err).To(explain("Unsupported feature: grup.version", "check Features"))
}

func TestAStartThatTimesOutSaysWhatItAwaited(t *testing.T) {
	runtimeUnderTest(t)
	err := failToStart(t, harness.Config{Brokers: 1, Timeout: time.Millisecond})
	expectations(t).Expect(err).To(And(MatchError(context.DeadlineExceeded), MatchError(MatchRegexp(`waiting for +node 1 in every broker's metadata`))))
}
