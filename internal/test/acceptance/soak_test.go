//go:build linux && soak

package acceptance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
)

var (
	crashes = flag.Int("crashes", 200, "how many leader-crash tests run in a row")
	kills   = flag.Int("kills", 50, "how many runs are killed at a random moment")
)

func init() {
	subjects["crashes a leader"] = func(t *testing.T) { crashLeader(t, kafkatest.Start(t, harness.Config{})) }
}

// crashLeader is the README's test.
func crashLeader(t *testing.T, k *kafkatest.Cluster) {
	topic := k.CreateTopic(harness.Topic{Partitions: 1, Replicas: 3, MinISR: 2})
	load := k.Produce(topic, fixtures.Publisher(fixtures.Client(t, k, kgo.MetadataMinAge(100*time.Millisecond)), topic))
	load.AwaitMoreAcks(100)
	crash := k.Inject(chaos.Kill(chaos.LeaderOf(topic, 0)))
	load.AwaitMoreAcks(100)
	crash.Heal()
	k.Verify(load.Finish(), check.NoLoss, check.NoDuplicates)
}

func TestSoakLeaderCrashes(t *testing.T) {
	for run := range *crashes {
		t.Run(fmt.Sprint(run), subjects["crashes a leader"])
	}
}

func TestSoakFourProcessesOnAColdCache(t *testing.T) {
	g, variables := expectations(t), map[string]string{"KRAFTCHAOS_CACHE": t.TempDir()}
	var users []*subject
	for range 4 {
		users = append(users, startSubject(t, "crashes a leader", variables))
	}
	for _, user := range users {
		g.Expect(user.wait()).To(HaveSuffix(passed))
		g.Expect(user.all()).To(BeEmpty())
	}
}

// TestSoakKills kills at random moments within the length of a whole run. Every fifth victim has a cold cache to warm.
func TestSoakKills(t *testing.T) {
	const story, promptly = "crashes a leader", 10 * time.Second
	coldCache := func(t *testing.T) map[string]string {
		return map[string]string{"KRAFTCHAOS_CACHE": filepath.Join(t.TempDir(), "cache")}
	}
	timed := func(variables map[string]string) time.Duration {
		runtimeUnderTest(t)
		began := time.Now()
		expectations(t).Expect(startSubject(t, story, variables).wait()).To(HaveSuffix(passed))
		return time.Since(began)
	}
	warmRun, coldRun := timed(nil), timed(coldCache(t))
	for run := range *kills {
		t.Run(fmt.Sprint(run), func(t *testing.T) {
			g, in, moment := expectations(t), subjectOptions{temp: t.TempDir()}, rand.N(warmRun)
			if run%5 == 0 {
				in.variables, moment = coldCache(t), rand.N(coldRun)
			}
			victim := in.start(t, story)
			time.Sleep(moment)  // The moment of the kill is what varies.
			victim.containers() // Its volumes can be identified only while it has containers.
			_ = victim.process.Kill()
			victim.wait()
			killed := time.Now()
			g.Eventually(victim.running).WithTimeout(promptly).Should(BeEmpty(), "killed after %s", moment)
			t.Logf("killed after %s; nothing ran %s later", moment.Round(time.Millisecond), time.Since(killed).Round(time.Millisecond))

			next := in.start(t, "passes")
			g.Expect(next.wait()).To(HaveSuffix(passed))
			g.Expect(append(victim.all(), next.all()...)).To(BeEmpty())
		})
	}
}
