package janitor

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyAnOwnerKnownToHaveEndedIsGone(t *testing.T) {
	g := NewWithT(t)
	ended := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^$")
	g.Expect(ended.Run()).To(Succeed())
	g.Expect(Gone(fmt.Sprint(machine(), ".", ended.Process.Pid))).To(BeTrue())
	for _, owner := range []string{Owner(), fmt.Sprint("elsewhere.", ended.Process.Pid), machine() + ".x", machine() + ".-7", ""} {
		g.Expect(Gone(owner)).To(BeFalse(), owner)
	}
}
