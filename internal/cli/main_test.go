//go:build unix

package cli

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
)

// asCommand makes the test binary the command itself, so that tests see real exit codes and signals.
const asCommand = "KRAFTCHAOS_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(Main())
	}
	os.Exit(m.Run())
}

// patience only ends a hang. No passing test comes near it.
const patience = 15 * time.Minute

// user runs the command in a private folder, which also holds its sockets and temporary files.
type user struct {
	*WithT
	t         *testing.T
	dir       string
	variables []string
}

func newUser(t *testing.T) *user {
	dir, err := os.MkdirTemp("", "user") //nolint:usetesting // The path of t.TempDir can be too long for a socket.
	u := &user{WithT: NewWithT(t), t: t, dir: dir, variables: []string{asCommand + "=1", "TMPDIR=" + dir, "KRAFTCHAOS_ARTIFACTS=", "KRAFTCHAOS_SEED=", "KRAFTCHAOS_SOCKETS="}}
	u.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return u
}

func slow(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
}

func (u *user) command(args ...string) *exec.Cmd {
	u.t.Helper()
	self, err := os.Executable()
	u.Expect(err).NotTo(HaveOccurred())
	command := exec.Command(self, args...)
	command.Dir, command.Env = u.dir, append(os.Environ(), u.variables...)
	return command
}

func (u *user) start(args ...string) *gexec.Session {
	u.t.Helper()
	session, err := gexec.Start(u.command(args...), nil, nil)
	u.Expect(err).NotTo(HaveOccurred())
	u.t.Cleanup(func() { <-session.Interrupt().Exited })
	return session
}

// await returns standard output and standard error, once the command has exited with a code.
func (u *user) await(session *gexec.Session, code int) (out, err string) {
	u.t.Helper()
	u.Eventually(session.Exited, patience).Should(BeClosed())
	out, err = string(session.Out.Contents()), string(session.Err.Contents())
	u.Expect(session.ExitCode()).To(Equal(code), "%v\n%s%s", session.Command.Args[1:], err, out)
	return out, err
}

func (u *user) run(code int, args ...string) string {
	u.t.Helper()
	out, _ := u.await(u.start(args...), code)
	return out
}

func (u *user) write(name, content string) string {
	u.Expect(os.WriteFile(filepath.Join(u.dir, name), []byte(content), 0o644)).To(Succeed())
	return name
}

func (u *user) read(name string) string {
	content, err := os.ReadFile(filepath.Join(u.dir, name))
	u.Expect(err).NotTo(HaveOccurred())
	return string(content)
}

func (u *user) glob(pattern string) []string {
	found, _ := fs.Glob(os.DirFS(u.dir), pattern)
	return found
}

// firstLine decodes the first line of JSON in a text.
func firstLine[Value any](u *user, text string) (value Value) {
	u.t.Helper()
	u.Expect(json.NewDecoder(strings.NewReader(text)).Decode(&value)).To(Succeed(), text)
	return value
}
