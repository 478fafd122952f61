//go:build unix

package janitor

import (
	"log"
	"os"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

func TestAJanitorThatCannotRunIsReported(t *testing.T) {
	for cause, begin := range map[string]func() *Janitor{
		"found no docker, podman or curl command": func() *Janitor {
			j := ForContainers(Engine{Host: "unix://" + t.TempDir()}, "a=b")
			j.WarnIfMissing()
			return j
		},
		"/bin/sh ended with exit status": func() *Janitor { return start("not ( a script") },
	} {
		t.Run(cause, func(t *testing.T) {
			logged := gbytes.NewBuffer()
			log.SetOutput(logged)
			defer log.SetOutput(os.Stderr)
			warned = sync.Once{}
			t.Setenv("PATH", t.TempDir())
			defer begin().Stop()
			NewWithT(t).Eventually(logged, "1m").Should(gbytes.Say(cause + ".*run kraftchaos clean"))
		})
	}
}

func TestStopLeavesTheFolder(t *testing.T) {
	dir := t.TempDir()
	ForFolder(dir).Stop()
	NewWithT(t).Consistently(dir).Should(BeADirectory())
}
