//go:build linux

package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/moby/client"
	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/test/acceptance/testdata/userinit"
)

const passed = "exit: <nil>"

func TestNothingIsLeftWhenATestReturns(t *testing.T) {
	t.Run("after a pass", func(t *testing.T) {
		inits := t.TempDir()
		g, user := expectations(t), startSubject(t, "passes", map[string]string{userinit.Variable: inits})
		user.awaitClusters(1)
		g.Expect(user.wait()).To(HaveSuffix(passed))
		g.Expect(user.all()).To(BeEmpty())
		g.Expect(os.ReadDir(user.artifacts)).To(BeEmpty())
		g.Expect(os.ReadDir(inits)).To(HaveLen(1), "the user's init functions must run only once")
	})
	t.Run("after a failed start", func(t *testing.T) {
		g, user := expectations(t), startSubject(t, "fails to start", nil)
		g.Expect(user.wait()).To(ContainSubstring("environment: start cluster: node 1 exited with code 1"))
		g.Expect(user.all()).To(BeEmpty())
	})
}

func TestNothingIsLeftWhenATestProcessDies(t *testing.T) {
	for name, death := range map[string]struct {
		subject string
		flags   []string
		// signal goes to the whole process group, as a terminal or a CI runner sends it.
		signal syscall.Signal
		says   string
	}{
		"of a panic":     {subject: "panics", says: "panic: a bug in the application"},
		"of its timeout": {subject: "hangs", flags: []string{"-test.timeout=100ms"}, says: "panic: test timed out"},
		"of Ctrl-C":      {subject: "waits", signal: syscall.SIGINT, says: "exit: signal: interrupt"},
		"of SIGKILL":     {subject: "waits", signal: syscall.SIGKILL, says: "exit: signal: killed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, user := expectations(t), startSubject(t, death.subject, nil, death.flags...)
			user.awaitClusters(1)
			if death.signal != 0 {
				g.Expect(syscall.Kill(-user.process.Pid, death.signal)).To(Succeed())
			}
			g.Expect(user.wait()).To(ContainSubstring(death.says))
			g.Eventually(user.all).Should(BeEmpty())
		})
	}
	t.Run("after its janitor was killed", func(t *testing.T) {
		t.Parallel()
		g, user := expectations(t), startSubject(t, "waits", nil)
		user.awaitClusters(1)
		first := user.janitors()
		g.Expect(user.kill(janitorName)).To(Equal(1))
		g.Eventually(user.janitors).Should(And(HaveLen(1), Not(Equal(first))))
		g.Expect(user.process.Kill()).To(Succeed())
		user.wait()
		g.Eventually(user.all).Should(BeEmpty())
	})
	t.Run("in the middle of a start", func(t *testing.T) {
		t.Parallel()
		g, user := expectations(t), startSubject(t, "waits", nil)
		g.Eventually(user.all).Should(ContainElement(MatchRegexp("^(file|container|volume) ")))
		g.Expect(user.process.Kill()).To(Succeed())
		g.Expect(user.wait()).To(ContainSubstring("exit: signal: killed"))
		g.Eventually(user.all).Should(BeEmpty())
	})
}

const janitorName = "kraftchaos-janitor"

func (s *subject) janitors() (ids []int) {
	for id, command := range s.processes() {
		if strings.Contains(command, janitorName) {
			ids = append(ids, id)
		}
	}
	return ids
}

// kill kills the subject's processes and containers whose command line contains text.
func (s *subject) kill(text string) (killed int) {
	s.t.Helper()
	for id, command := range s.processes() {
		if strings.Contains(command, text) {
			expectations(s.t).Expect(syscall.Kill(id, syscall.SIGKILL)).To(Succeed())
			killed++
		}
	}
	for _, c := range s.containers() {
		if strings.Contains(c.Command, text) {
			expectations(s.t).Expect(s.engine.ContainerKill(s.t.Context(), c.ID, client.ContainerKillOptions{})).Error().NotTo(HaveOccurred())
			killed++
		}
	}
	return killed
}

func TestTheNextStartSweepsWhatADeadJanitorLeft(t *testing.T) {
	g, user := expectations(t), startSubject(t, "waits", nil)
	user.awaitClusters(1)
	// The janitor is paused first and killed last, so that it neither cleans up nor is replaced.
	g.Expect(syscall.Kill(user.janitors()[0], syscall.SIGSTOP)).To(Succeed())
	g.Expect(user.process.Kill()).To(Succeed())
	user.wait()
	g.Expect(user.kill(janitorName)).To(Equal(1))
	g.Eventually(user.running).Should(BeEmpty())
	// An engine is shared, so there a start in another package may have swept already.
	if runtimeUnderTest(t) == harness.Local {
		g.Expect(user.all()).NotTo(BeEmpty())
	}

	t.Setenv("TMPDIR", user.temp)
	g.Expect(kafkatest.Start(t, oneNode).Harness().Stop()).To(Succeed())
	g.Eventually(user.all).Should(BeEmpty())
}

func TestALoneVolumeOrNetworkIsSwept(t *testing.T) {
	onlyOn(t, harness.Docker)
	g, ended := expectations(t), exec.CommandContext(t.Context(), "true")
	g.Expect(ended.Run()).To(Succeed())
	labels := func(owner *footprint, role string) map[string]string {
		return map[string]string{"kraftchaos.cluster": role + "-" + owner.label, "kraftchaos.owner": owner.label, "kraftchaos.role": role}
	}
	dead, remote := footprintOf(t, ended.Process.Pid, t.TempDir()), footprintOf(t, 0, t.TempDir())
	remote.label = "elsewhere." + dead.label
	g.Expect(dead.engine.VolumeCreate(t.Context(), client.VolumeCreateOptions{Labels: labels(dead, "sidecar")})).Error().NotTo(HaveOccurred())
	g.Expect(remote.engine.NetworkCreate(t.Context(), remote.label, client.NetworkCreateOptions{Labels: labels(remote, "clients")})).Error().NotTo(HaveOccurred())

	g.Expect(control.Sweep(t.Context())).Error().NotTo(HaveOccurred())
	g.Expect(append(dead.all(), remote.all()...)).To(BeEmpty())
}

func TestANodeThatDiesUnplannedFailsTheTestAtOnce(t *testing.T) {
	// The subject's own timeout is far longer than waitLimit.
	g, user := expectations(t), startSubject(t, "waits", nil)
	user.awaitClusters(1)
	g.Expect(user.kill("kafka.Kafka")).To(Equal(1))
	g.Expect(user.wait()).To(And(ContainSubstring("--- FAIL"), ContainSubstring("environment: node 1 was killed from outside")))

	logs, _ := filepath.Glob(filepath.Join(user.artifacts, "*", "2*", "node-1.log"))
	g.Expect(logs).To(HaveLen(1))
	g.Expect(os.ReadFile(logs[0])).To(ContainSubstring("Kafka Server started"))
	g.Expect(user.all()).To(BeEmpty())
}
