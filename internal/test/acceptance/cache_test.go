//go:build linux

package acceptance

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
)

func TestClustersShareAColdCache(t *testing.T) {
	if testing.Short() {
		t.Skip("this fetches and warms Kafka from nothing; make test-all runs it")
	}
	// A JVM must take these names as they are.
	g, cache := expectations(t), filepath.Join(t.TempDir(), "the cache, für 'all'")
	variables := map[string]string{"KRAFTCHAOS_CACHE": cache}
	const together = "-test.parallel=2"
	users := []*subject{startSubject(t, "runs two clusters", variables, together), startSubject(t, "runs two clusters", variables, together)}
	for _, user := range users {
		user.awaitClusters(2)
	}
	said := ""
	for _, user := range users {
		said += user.wait()
		g.Expect(said).To(HaveSuffix(passed))
		g.Expect(user.all()).To(BeEmpty())
	}
	for _, work := range []string{"kraftchaos: warming up Kafka", "kraftchaos: formatting storage"} {
		g.Expect(strings.Count(said, work)).To(Equal(1), "%q must be shown, and done once:\n%s", work, said)
	}

	t.Run("and rebuild it when it is damaged", func(t *testing.T) {
		g := expectations(t)
		t.Setenv("KRAFTCHAOS_CACHE", cache)
		damaged := 0
		// The archive goes through the same check, and would take as long again to rebuild.
		g.Expect(filepath.WalkDir(cache, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".checkpoint") && !strings.HasPrefix(entry.Name(), "kafka_2") && entry.Name() != "jars.txt" {
				return err
			}
			damaged++
			return os.WriteFile(name, []byte("damaged"), 0o644)
		})).To(Succeed())
		g.Expect(damaged).NotTo(BeZero())

		var progress bytes.Buffer
		kafkatest.Start(t, harness.Config{Brokers: 1, Progress: &progress}).CreateTopic(harness.Topic{})
		g.Expect(progress.String()).To(And(MatchRegexp(`template-\S+ is damaged`), Not(ContainSubstring("warming up"))))
	})
}
