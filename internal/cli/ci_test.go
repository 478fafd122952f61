//go:build unix

package cli

import (
	"bytes"
	"encoding/xml"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
	"github.com/kraftchaos/kraftchaos/internal/session/evidence"
)

const dropped = "records that the program dropped before sending"

func heldUnseen(name, summary string, unseen ...string) check.Verdict {
	return check.Verdict{Name: name, Finding: check.Finding{Status: check.Held, Summary: summary, Unseen: unseen}}
}

// bundle writes the evidence of a run with these verdicts, on which no-loss holds, and returns its folder.
func (u *user) bundle(root string, failed bool, verdicts ...check.Verdict) string {
	w := evidence.Create(filepath.Join(u.dir, root), evidence.Manifest{Name: "orders"})
	w.Add(evidence.Line{Opened: &evidence.Opened{Name: "orders", At: 1}})
	w.Add(evidence.Line{Topic: 1, Send: &history.Send{ID: 1, Begin: 2, End: 3, Outcome: history.Acknowledged}})
	w.Add(evidence.Line{Topic: 1, Entries: []history.Entry{{ID: 1}}})
	w.Add(evidence.Line{Topic: 1, Log: &history.Log{Complete: true}})
	w.Log(1, "password=hunter2\n")
	_, _ = w.Write([]byte("token=hunter2\n"))
	if len(verdicts) > 0 {
		evidence.Judged(history.History{Start: 1, End: 4, Topics: []history.Topic{{Name: "orders"}}, Evidence: w.Dir()}, verdicts)
	}
	u.Expect(w.Close(evidence.Closed{At: 5, Failed: failed})).To(Succeed())
	dir, _ := filepath.Rel(u.dir, w.Dir())
	return dir
}

func (u *user) remove(dir string, names ...string) {
	for _, name := range names {
		u.Expect(os.Remove(filepath.Join(u.dir, dir, name))).To(Succeed())
	}
}

func (u *user) junit() (read junitSuites) {
	u.Expect(xml.Unmarshal([]byte(u.read("junit.xml")), &read)).To(Succeed())
	return read
}

func TestCheckSkipsNoRun(t *testing.T) {
	u, held := newUser(t), heldUnseen("no-loss", "")
	u.bundle("all", false, held)
	u.Expect(errors.Join(os.Symlink(".", filepath.Join(u.dir, "all/loop")), os.Mkdir(filepath.Join(u.dir, "all/web"), 0o755))).To(Succeed())
	u.write("all/web/manifest.json", `{"name": "a web app"}`)
	u.Expect(strings.Count(u.run(0, "check", "all"), "no-loss held")).To(Equal(1))

	deep := u.bundle("all/job/1/package/artifacts", true, check.Verdict{Name: "mine", Finding: check.Finding{Status: check.Broken}})
	u.Expect(u.run(1, "check", "all")).To(ContainSubstring("mine broken"))
	u.Expect(u.run(0, "report", "all")).To(ContainSubstring(deep))

	u.remove(deep, "manifest.json")
	out, complaint := u.await(u.start("check", "all", "--json", "--junit=junit.xml"), 2)
	u.Expect(complaint).To(ContainSubstring(deep + " holds no evidence"))
	u.Expect(firstLine[summary](u, out)).To(And(HaveField("Name", deep), HaveField("Outcome", runner.Invalid)))
	u.Expect(u.junit().junitCounts).To(Equal(junitCounts{Tests: 2, Errors: 1}))

	u.remove(deep, "history.jsonl", "verdicts.jsonl", "node-1.log", "program.log")
	u.run(2, "check", "all")
}

func TestCheckOfATestThatFailedOutsideItsChecks(t *testing.T) {
	u := newUser(t)
	after, before := u.bundle("after", true, heldUnseen("no-loss", "")), u.bundle("before", true)
	u.Expect(u.run(3, "check", after)).To(And(ContainSubstring("no-loss held"), ContainSubstring("the run failed, but not by a check")))
	u.run(3, "check", after, "--check=no-loss")
	u.run(3, "check", before, "--check=no-loss")

	// That is how up leaves its evidence.
	u.write(filepath.Join(before, scenarioFile), "")
	u.run(0, "check", before, "--check=no-loss")
}

func TestARedactedLogChangesNoVerdict(t *testing.T) {
	u := newUser(t)
	dir := u.bundle("artifacts", false, heldUnseen("no-loss", ""))
	u.write(filepath.Join(dir, "node-1.log"), "password=*******\n")
	_, said := u.await(u.start("check", dir), 0)
	u.Expect(said).To(ContainSubstring("node-1.log has changed since it was written, which affects no verdict"))
	u.write(filepath.Join(dir, "program.log"), "token=\n")
	u.remove(dir, "node-1.log")
	u.run(0, "check", dir)
	u.remove(dir, "verdicts.jsonl")
	u.run(3, "check", dir, "--check=no-loss")
}

func TestUnseenReachesEveryOutput(t *testing.T) {
	u := newUser(t)
	dir := u.bundle("artifacts", false, heldUnseen("no-loss", "", dropped), heldUnseen("mine", "it judged only the built-in producer", dropped))
	u.Expect(u.run(0, "check", dir, "--junit=junit.xml")).To(And(
		MatchRegexp(`\n +unseen +`+dropped+` \(also for mine\)\n`), ContainSubstring("mine held: it judged only the built-in producer")))
	u.Expect(u.junit().Suites[0].Cases).To(And(HaveLen(2), HaveEach(And(
		HaveField("Output", MatchRegexp(`unseen +`+dropped)), HaveField("Failure", BeNil()), HaveField("Error", BeNil())))))
	u.Expect(u.run(0, "check", dir, "--json", "--check=no-loss")).To(ContainSubstring(`"unseen":["` + dropped + `"]`))
	u.Expect(u.read(strings.TrimSpace(u.run(0, "report", dir)))).To(ContainSubstring("<dt>unseen</dt><dd>" + dropped))
}

func TestSeveralResultsRepeatNoUnseenEntry(t *testing.T) {
	g, out := NewWithT(t), new(bytes.Buffer)
	first := runner.Result{Name: "a", Verdicts: []check.Verdict{heldUnseen("no-loss", "", dropped), heldUnseen("in-order", "only ours", dropped)}}
	second := runner.Result{Name: "b", Verdicts: []check.Verdict{heldUnseen("no-loss", "", dropped, "an idle fault"), heldUnseen("in-order", "only ours")}}
	(&app{out: out}).showOverview([]runner.Result{first, second})
	g.Expect(out.String()).To(Equal("\nheld          a\n    unseen       " + dropped + " (also for b)\nheld          b\n    unseen       an idle fault\n"))

	search := exploration{shown: map[string]bool{}}
	g.Expect(search.caveats(first)).To(HaveExactElements(HaveField("Text", "no-loss"), HaveField("Text", dropped+" (also for in-order)"), HaveField("Text", "in-order: only ours")))
	g.Expect(search.caveats(second)).To(HaveExactElements(HaveField("Text", "no-loss"), HaveField("Text", "an idle fault")))
	g.Expect(search.caveats(second)).To(BeEmpty())
}

func TestBadInputReplacesTheLastJUnitFile(t *testing.T) {
	u := newUser(t)
	t.Chdir(u.dir)
	bad := u.read(u.write("bad.yaml", "version: 1\nchecks: [no-los]\n"))
	run := func(line string) int {
		return (&app{out: new(bytes.Buffer), err: new(bytes.Buffer)}).main(t.Context(), strings.Fields(line))
	}
	for line, want := range map[string]string{
		"run bad.yaml --junit junit.xml":                        "no-los",
		"run bad.yaml --dry-run --junit junit.xml":              "no-los",
		"run --junit junit.xml":                                 "name a scenario",
		"run leader-crash --keeep --junit junit.xml":            "--keep?",
		"run leader-crash --seed x --junit=junit.xml":           "--seed",
		"run leader-crash -P --junit junit.xml -- x --junit y":  "write -- before",
		"run leader-crash --junit junit.xml -- no-such-program": "cannot be run",
		"rnu --junit junit.xml":                                 "unknown command",
		"explore bad.yaml --junit junit.xml":                    "no-los",
		"explore --rounds 0 --junit junit.xml":                  "above 0",
		"check gone --junit junit.xml":                          "holds no evidence",
		"check --junit junit.xml":                               "at least 1 arg",
	} {
		u.write("junit.xml", `<testsuites tests="1" failures="0" errors="0"/>`)
		u.Expect(run(line)).To(Equal(2), line)
		u.Expect(u.junit().junitCounts).To(Equal(junitCounts{Tests: 1, Errors: 1}), line)
		u.Expect(u.junit().Suites[0].Cases[0].Error).To(And(HaveField("Type", "invalid"), HaveField("Text", ContainSubstring(want))), line)
	}
	for _, line := range []string{"run --junit bad.yaml", "run --junit bad.yaml leader-crash"} {
		u.Expect(run(line)).To(Equal(2), line)
		u.Expect(u.read("bad.yaml")).To(Equal(bad), line)
	}
	u.Expect(u.glob("*")).To(ConsistOf("bad.yaml", "junit.xml"))
}

func TestAKilledCommandLeavesAFailingJUnitFile(t *testing.T) {
	for unfinished, args := range map[int][]string{2: {"run", "leader-crash", "lost-ack"}, 1: {"explore"}} {
		u := newUser(t)
		command := u.start(append(args, "--junit=junit.xml")...)
		u.Eventually(func() ([]byte, error) { return os.ReadFile(filepath.Join(u.dir, "junit.xml")) }, patience).Should(ContainSubstring("</testsuites>"))
		<-command.Kill().Exited
		u.Expect(u.junit().junitCounts).To(Equal(junitCounts{Tests: unfinished, Errors: unfinished}), args[0])
	}
}

func TestADryRunShowsTheProgramsWorkloadAndWarns(t *testing.T) {
	u := newUser(t)
	file := u.write("two.yaml", `version: 1
topics: [{name: orders}, {name: audit}]
workload: [{produce: {topic: orders}}, {produce: {topic: audit}}]
checks: [exactly-once, no-loss, recovers-within 5s]
`)
	for command, warnings := range map[string]int{"run": 3, "explore": 2} {
		out, said := u.await(u.start(command, file, "--dry-run", "--", "true"), 0)
		u.Expect(out).To(ContainSubstring("workload:\n  - observe: {topic: orders, as: producer}\n  - produce: {topic: audit}\n"))
		u.Expect(said).To(And(HavePrefix("warning: two: exactly-once can only be inconclusive"), ContainSubstring("the built-in producer on audit keeps running")))
		u.Expect(strings.Count(said, "warning:")).To(Equal(warnings), said)
	}
}

// Ctrl-C ends every process of a pipeline, so the command has to finish with no reader.
func TestAnInterruptInAPipelineKeepsTheReport(t *testing.T) {
	u := newUser(t)
	command, said := u.command("run", u.write("long.yaml", retrying+"  - wait: 1h\n"), "baseline", "--junit=junit.xml"), gbytes.NewBuffer()
	command.Stderr = said
	pipe, err := command.StdoutPipe()
	u.Expect(errors.Join(err, command.Start())).To(Succeed())
	t.Cleanup(func() { _ = command.Process.Kill() })
	u.Eventually(said, patience).Should(gbytes.Say("healed"))
	u.Expect(errors.Join(pipe.Close(), command.Process.Signal(os.Interrupt))).To(Succeed())
	u.Expect(command.Wait()).To(MatchError("exit status 130"))
	u.Expect(u.glob("artifacts/long/*/report.html")).To(HaveLen(1))
	u.Expect(said).To(gbytes.Say(`long: inconclusive: interrupted\s+evidence .*report.html`))
	u.Expect(u.junit().junitCounts).To(Equal(junitCounts{Tests: 2, Errors: 2}))
}

func TestLostOutputIsNoPass(t *testing.T) {
	u := newUser(t)
	dir := u.bundle("artifacts", false, heldUnseen("no-loss", ""))
	readOnly, err := os.Open(filepath.Join(u.dir, u.write("out", "")))
	reader, closed, pipeErr := os.Pipe()
	u.Expect(errors.Join(err, pipeErr, reader.Close())).To(Succeed())
	defer readOnly.Close()
	defer closed.Close()
	for code, out := range map[int]*os.File{4: readOnly, exitInterrupted: closed} {
		command := u.command("check", dir, "--junit=junit.xml")
		command.Stdout, command.Stderr = out, closed
		u.Expect(command.Run()).To(BeAssignableToTypeOf(new(exec.ExitError)))
		u.Expect(command.ProcessState.ExitCode()).To(Equal(code))
		u.Expect(u.junit().Errors).To(Equal(1))
	}
}

func TestJSONSaysThatTheEvidenceWasNotWritten(t *testing.T) {
	u := newUser(t)
	out, said := u.await(u.start("run", u.write("a.yaml", retrying), "--json", "--artifacts", u.write("a-file", ""), "--junit=junit.xml"), 1)
	u.Expect(firstLine[summary](u, out)).To(And(HaveField("EvidenceError", ContainSubstring("a-file")), HaveField("Evidence", "")))
	u.Expect(said).To(MatchRegexp("warning: .*a-file"))
	u.Expect(u.junit().Suites[0].Warning).To(ContainSubstring("a-file"))
}
