//go:build linux && soak

package acceptance

import (
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
)

const serviceProgramVariable = "KRAFTCHAOS_TEST_SERVICE_PROGRAM"

func init() { subjects["restarts nodes and apps"] = restartsNodesAndApps }

// restartsNodesAndApps goes on until it is killed. One app has a child that has left its process group.
func restartsNodesAndApps(t *testing.T) {
	k := kafkatest.Start(t, oneNode)
	k.CreateTopic(harness.Topic{})
	process := serviceOf("", "sh", "-c", `setsid sleep 600 & exec "$0" -deaf`, os.Getenv(serviceProgramVariable))
	process.Instances = 2
	app := k.App(process)
	if image := os.Getenv(serviceImageVariable); image != "" {
		container := serviceOf(image, "-deaf")
		container.Name = "image"
		k.App(container)
	}
	for first := true; ; first = false {
		crash := k.Inject(chaos.Kill(chaos.Node(1)))
		if first {
			fmt.Println(readyLine)
		}
		k.Inject(chaos.Kill(app.Instance(1))).Heal()
		awaitSpare(t, k)
		crash.Heal()
		k.AwaitHealthy()
	}
}

// TestSoakKillsWithApps kills while a spare is launched, warms up, or is a node.
func TestSoakKillsWithApps(t *testing.T) {
	const aRound, promptly = 4 * time.Second, 10 * time.Second
	variables := map[string]string{serviceProgramVariable: serviceProgram(t)}
	if runtimeUnderTest(t) == harness.Docker {
		variables[serviceImageVariable] = serviceImage(t)
	}
	for run := range *kills {
		t.Run(fmt.Sprint(run), func(t *testing.T) {
			g, victim, moment := expectations(t), startSubject(t, "restarts nodes and apps", variables), rand.N(aRound)
			g.Eventually(victim.printed).Should(ContainSubstring(readyLine))
			g.Eventually(victim.running).Should(ContainElements(ContainSubstring(" Spare "), HaveSuffix("sleep 600"), HaveSuffix("service -deaf")))
			time.Sleep(moment)  // The moment of the kill is what varies.
			victim.containers() // Its volumes can be identified only while it has containers.
			g.Expect(victim.process.Signal(syscall.SIGKILL)).To(Succeed())
			g.Expect(victim.wait()).To(HaveSuffix("exit: signal: killed"))
			g.Eventually(victim.running).WithTimeout(promptly).Should(BeEmpty(), "killed after %s", moment)
			g.Eventually(victim.all).Should(BeEmpty(), "killed after %s", moment)
		})
	}
}
