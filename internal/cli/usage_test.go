//go:build unix

package cli

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/runtime/janitor"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
)

func TestBadUsage(t *testing.T) {
	u := newUser(t)
	u.write("a.yaml", "version: 1\nchecks: [no-los]\n")
	u.write("b.yaml", "version: 9\n")
	for line, want := range map[string]string{
		"rnu":                                      "Did you mean this?\n\trun",
		"run":                                      "name a scenario",
		"run leader-crsh":                          `did you mean "leader-crash"?`,
		"run gone.yaml":                            "no such file",
		"run .":                                    "is a directory",
		"run a.yaml leader-crash b.yaml":           "a.yaml:2:10: unknown check",
		"run b.yaml a.yaml":                        "b.yaml:1:10: version 9 is newer",
		"run leader-crash --dryrun":                "did you mean --dry-run?",
		"run leader-crash kcat -P":                 "write -- before the program",
		"run leader-crash --":                      "no program follows",
		"run leader-crash -- no-such-program":      "the program cannot be run",
		"run leader-crash --as consumer":           "there is none",
		"run leader-crash --as reader -- true":     `unknown role "reader"`,
		"run leader-crash --kafka 3.8":             "3.8",
		"run leader-crash --junit a.yaml/x.xml":    "give --junit a writable path",
		"scenarios zombie":                         `did you mean "zombie-leader"?`,
		"check .":                                  "holds no evidence",
		"check . --check no-los":                   `did you mean "no-loss"?`,
		"report gone":                              "holds no evidence",
		"explore --faults kil":                     `did you mean "kill"?`,
		"explore --faults lose-quorum":             "needs --lose-quorum",
		"explore --shard 5/4 --seed 1":             "is not I/N",
		"explore --shard 1/4":                      "add --seed",
		"explore --rounds 0":                       "must be above 0",
		"shrink baseline":                          "injects no fault",
		"shrink leader-crash --check no-los":       `did you mean "no-loss"?`,
		"shrink leader-crash --output gone/a.yaml": "cannot be written",
		"up --name ../x":                           "not a valid name",
		"up --brokers 0":                           "at least 1",
		"up --controllers 2":                       "not a quorum's size",
		"up --set compression.type":                "write KEY=VALUE",
		"up --topic a/b":                           "not a topic name",
		"up --topic orders:many":                   "such as orders:3",
		"status":                                   "start it with kraftchaos up",
		"down --name big":                          "kraftchaos up --name big",
		"up --api 0.0.0.0:0":                       "only on loopback",
		"up -f b.yaml":                             "version 9 is newer",
		"await helthy":                             `did you mean "healthy"?`,
		"verify no-los":                            `did you mean "no-loss"?`,
		"inject kil node:1":                        `did you mean "kill"?`,
		"prepare --runtime dokcer":                 `did you mean "docker"?`,
	} {
		var out, complaint bytes.Buffer
		t.Chdir(u.dir)
		t.Setenv(socket.DirVariable, filepath.Join(u.dir, "sockets"))
		u.Expect((&app{out: &out, err: &complaint}).main(t.Context(), strings.Fields(line))).To(Equal(2), line)
		u.Expect(complaint.String()).To(ContainSubstring(want), line)
		u.Expect(out.String()).To(BeEmpty(), line)

		args := slices.Insert(strings.Fields(line), 1, "--json")
		u.Expect((&app{out: &out, err: &complaint}).main(t.Context(), args)).To(Equal(2), line)
		if args[0] == "up" {
			u.Expect(out.String()).To(BeEmpty(), line)
		} else {
			u.Expect(out.String()).To(MatchRegexp(`^\{("error":\{"kind"|"name":.*"outcome"):"invalid"`), line)
		}
	}
	u.Expect(u.glob("*")).To(ConsistOf("a.yaml", "b.yaml", "sockets"))
}

func TestCommandsThatStartNothing(t *testing.T) {
	u := newUser(t)
	u.Expect(u.run(0, "--version")).To(ContainSubstring(runtime.GOARCH))
	u.Expect(u.run(0, "completion", "bash")).To(ContainSubstring("__start_kraftchaos"))
	u.Expect(u.run(0, "__complete", "run", "")).To(ContainSubstring("zombie-leader\n"))
	u.Expect(u.run(0, "scenarios")).To(MatchRegexp(`leader-crash +A partition's leader`))
	printed := u.write("mine.yaml", u.run(0, "scenarios", "leader-crash"))
	u.Expect(u.run(0, "run", "--dry-run", printed)).To(And(ContainSubstring("- recovers-within 30s"), Equal(u.run(0, "run", "--dry-run", "leader-crash"))))
	u.Expect(u.run(0, "explore", "--dry-run", "--seed=7", "--shard=2/3")).To(Equal(u.run(0, "explore", "--dry-run", "--seed=8")))
	u.Expect(firstLine[summary](u, u.run(2, "run", "--json", "gone.yaml")).Outcome).To(Equal(runner.Invalid))
	for _, command := range new(app).root().Commands() {
		u.Expect(command.Example).To(ContainSubstring("kraftchaos "+command.Name()), "the help of %s", command.Name())
		u.Expect(command.Flags().Lookup("json")).NotTo(BeNil(), command.Name())
	}
}

func TestScenariosAsJSON(t *testing.T) {
	u := newUser(t)
	list := u.run(0, "scenarios", "--json")
	u.Expect(strings.Count(list, "\n")).To(Equal(len(file.BuiltIns())))
	u.Expect(firstLine[listed](u, list)).To(And(HaveField("Name", file.BuiltIns()[0]), HaveField("Description", Not(BeEmpty()))))
	u.Expect(u.run(0, "scenarios", "--json", "--schema")).To(MatchJSON(file.Schema()))
	for _, line := range []string{"scenarios --json leader-crash", "run --dry-run --json leader-crash"} {
		printed := u.run(0, strings.Fields(line)...)
		u.Expect(printed).To(MatchRegexp(`^\{.*\}\n$`))
		u.Expect(u.run(0, "run", "--dry-run", u.write("leader-crash.json", printed))).To(Equal(u.run(0, "run", "--dry-run", "leader-crash")))
	}
	u.Expect(u.run(0, "explore", "--dry-run", "--json", "--rounds=2")).To(MatchRegexp(`^(\{.*"steps".*\}\n){2}$`))
}

func TestAMachineWithNoRuntime(t *testing.T) {
	u := newUser(t)
	u.variables = append(u.variables, "PATH=", "JAVA_HOME=", "DOCKER_HOST=unix://"+filepath.Join(u.dir, "none.sock"), "KRAFTCHAOS_RUNTIME=", "KRAFTCHAOS_IMAGE=", "KRAFTCHAOS_KAFKA_HOME=")
	u.Expect(u.run(4, "doctor")).To(And(ContainSubstring("docker runtime: not usable"), ContainSubstring("start Docker"), ContainSubstring("local runtime: not usable")))
	u.Expect(u.run(4, "run", "leader-crash", "--junit", "out/junit.xml")).To(HavePrefix("leader-crash: environment:"))
	u.Expect(u.read("out/junit.xml")).To(ContainSubstring(`<error type="environment"`))
	u.Expect(u.run(4, "explore")).To(ContainSubstring("explored 1 round"))
	u.Expect(u.run(4, "up", "--json")).To(BeEmpty())
	u.Expect(u.run(4, "prepare", "--json")).To(HavePrefix(`{"error":{"kind":"environment","message":"`))
	found := firstLine[diagnosis](u, u.run(4, "doctor", "--json"))
	u.Expect(found.Runtime).To(BeEmpty())
	u.Expect(found.Sections).To(ContainElement(And(HaveField("Ready", false), HaveField("Facts", ContainElement(HaveField("Problem", ContainSubstring("start Docker")))))))

	u.variables = append(u.variables, "KRAFTCHAOS_ATTACH=dev")
	for _, command := range []string{"run", "explore", "shrink"} {
		_, complaint := u.await(u.start(command, "leader-crash"), 4)
		u.Expect(complaint).To(ContainSubstring(command + " does not attach to KRAFTCHAOS_ATTACH=dev"))
	}

	exited := exec.Command(os.Args[0], "-test.run=^$")
	u.Expect(exited.Run()).To(Succeed())
	living := "kraftchaos-" + janitor.Owner() + "-a"
	dead := strings.Replace(living, fmt.Sprint(".", os.Getpid()), fmt.Sprint(".", exited.Process.Pid), 1)
	u.Expect(errors.Join(os.Mkdir(filepath.Join(u.dir, living), 0o700), os.Mkdir(filepath.Join(u.dir, dead), 0o700))).To(Succeed())
	u.Expect(u.run(0, "clean")).To(ContainSubstring(dead))
	u.Expect(u.glob("kraftchaos-*")).To(ConsistOf(living))
	u.Expect(u.run(0, "clean")).To(Equal("nothing was left\n"))
	u.Expect(u.run(0, "clean", "--json")).To(MatchJSON(`{"removed": []}`))
}

func TestFaultsAsArguments(t *testing.T) {
	for want, args := range map[string][]string{
		"[kill node:1]":                {"kill", "node:1"},
		"[kill node:1 lose-quorum]":    {"kill node:1", "lose-quorum"},
		"[lose-quorum pause node:2]":   {"lose-quorum", "pause node:2"},
		`[cut-client "client=my app"]`: {"cut-client", "client=my app"},
	} {
		faults, err := parseWords(args, chaos.Parse)
		NewWithT(t).Expect(fmt.Sprint(faults), err).To(Equal(want))
	}
}

func TestJUnitKeepsTextAsText(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "junit.xml")
	const odd = `<a b="c">&]]>`
	verdict := func(status check.Status) check.Verdict {
		return check.Verdict{Name: status.String(), Finding: check.Finding{Status: status, Summary: odd}}
	}
	g.Expect(writeJUnit(file, []runner.Result{{Name: odd, Verdicts: []check.Verdict{verdict(check.Held), verdict(check.Broken), verdict(check.Inconclusive)}}})).To(Succeed())
	content, _ := os.ReadFile(file)
	var read junitSuites
	g.Expect(xml.Unmarshal(content, &read)).To(Succeed())
	g.Expect(read.junitCounts).To(Equal(junitCounts{Tests: 3, Failures: 1, Errors: 1}))
	g.Expect(read.Suites[0].Name).To(Equal(odd))
	g.Expect(read.Suites[0].Cases[1].Failure.Message).To(Equal(odd))
}

func TestTheDocsNameEveryFlagAndKey(t *testing.T) {
	g := NewWithT(t)
	commands, err := os.ReadFile("../../docs/command-line.md")
	g.Expect(err).NotTo(HaveOccurred())
	var scenarios []byte
	for _, page := range []string{"scenarios", "apps", "flows"} {
		text, err := os.ReadFile("../../docs/" + page + ".md")
		g.Expect(err).NotTo(HaveOccurred())
		scenarios = append(scenarios, text...)
	}
	for _, command := range new(app).root().Commands() {
		command.Flags().VisitAll(func(f *pflag.Flag) {
			g.Expect(bytes.Contains(commands, []byte("--"+f.Name))).To(BeTrue(), "--%s of %s", f.Name, command.Name())
		})
	}
	words := file.BuiltIns()
	for _, key := range regexp.MustCompile(`"([a-z-]+)": \{\n\s+"description"`).FindAllStringSubmatch(string(file.Schema()), -1) {
		words = append(words, key[1])
	}
	for _, word := range words {
		g.Expect(regexp.MustCompile("[`{ ]"+word+"[`:\n]").Match(scenarios)).To(BeTrue(), word)
	}
}
