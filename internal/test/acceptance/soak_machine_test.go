//go:build linux && soak

package acceptance

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
)

func TestSoakAnOrdinaryUserWithAwkwardPaths(t *testing.T) {
	g := expectations(t)
	// A test's own folder admits no other user.
	base, err := os.MkdirTemp("", "soak") //nolint:usetesting // See above.
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(os.RemoveAll(base)).To(Succeed()) })
	home := filepath.Join(base, "Zoë's dossier d'été")
	in := subjectOptions{
		program: filepath.Join(home, "mes tests"), temp: filepath.Join(home, "été, temp"), artifacts: filepath.Join(home, "pièces à conviction"),
		variables: map[string]string{
			"HOME": home, "KRAFTCHAOS_CACHE": "", "XDG_CACHE_HOME": "", "XDG_RUNTIME_DIR": "", "KRAFTCHAOS_KEEP": "1",
			// Java takes the home from the list of users, where nobody has none.
			"MAVEN_OPTS": "-Duser.home=" + base,
		},
	}
	self, err := os.ReadFile("/proc/self/exe")
	g.Expect(errors.Join(err, os.MkdirAll(in.temp, 0o700), os.WriteFile(in.program, self, 0o755))).To(Succeed())
	if os.Getuid() == 0 {
		const nobody = 65534
		in.as = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody, Groups: engineGroup(t)}}
		g.Expect(filepath.WalkDir(base, func(name string, _ fs.DirEntry, err error) error {
			return errors.Join(err, os.Chown(name, nobody, nobody))
		})).To(Succeed())
	}
	user := in.start(t, "crashes a leader")
	g.Expect(user.wait()).To(And(ContainSubstring("warming up Kafka"), HaveSuffix(passed)))
	g.Expect(user.all()).To(BeEmpty())
	g.Expect(user.bundles()).To(HaveLen(1))
	g.Expect(filepath.Join(user.bundles()[0], "report.html")).To(BeARegularFile())
}

// engineGroup is the group whose members may use Docker.
func engineGroup(t *testing.T) []uint32 {
	if runtimeUnderTest(t) != harness.Docker {
		return nil
	}
	var socket syscall.Stat_t
	expectations(t).Expect(syscall.Stat("/var/run/docker.sock", &socket)).To(Succeed())
	return []uint32{socket.Gid}
}

// smallDiskVariable names the variable whose folder the subject puts on a small disk.
const smallDiskVariable = "KRAFTCHAOS_TEST_SMALL_DISK"

func init() {
	subjects["has a small disk"] = func(t *testing.T) {
		if err := syscall.Mount("tmpfs", os.Getenv(os.Getenv(smallDiskVariable)), "tmpfs", 0, "size=32k"); err != nil {
			t.Fatal(err)
		}
		k := kafkatest.Start(t, oneNode)
		k.Verify(produceSome(k).Finish(), check.NoLoss)
	}
}

func TestSoakAFullDiskIsNamed(t *testing.T) {
	for variable, ending := range map[string]string{"KRAFTCHAOS_CACHE": "exit: exit status 1", "KRAFTCHAOS_ARTIFACTS": passed} {
		t.Run(variable, func(t *testing.T) {
			// In namespaces of its own the subject may mount the disk, which then ends with it.
			user := subjectOptions{variables: map[string]string{smallDiskVariable: variable, variable: t.TempDir()}, as: &syscall.SysProcAttr{
				Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
				UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
				GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
			}}.start(t, "has a small disk")
			g := expectations(t)
			g.Expect(user.wait()).To(And(
				ContainSubstring("no space left on device"), ContainSubstring("set "+variable+" to a writable folder"), HaveSuffix(ending)))
			g.Expect(user.all()).To(BeEmpty())
		})
	}
}
