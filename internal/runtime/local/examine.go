package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Examine checks what the runtime needs to run a release of Kafka.
func Examine(ctx context.Context, release string, cached *cache.Cache) []runtime.Fact {
	r, err := New(ctx, cached)
	if err != nil {
		return []runtime.Fact{{Label: "Java", Problem: err}}
	}
	jars := runtime.Fact{Label: "Kafka"}
	switch maven, err := exec.LookPath("mvn"); {
	case os.Getenv(HomeVariable) != "":
		var kafka runtime.Kafka
		kafka, jars.Problem = r.Install(ctx, os.Getenv("KRAFTCHAOS_KAFKA"))
		jars.Text = kafka.Version + ", from " + HomeVariable
	case cached.Has(jarsEntry(release)):
		jars.Text = release + ", in the cache"
	case err == nil:
		jars.Text = fmt.Sprintf("%s is not in the cache; the first run, or kraftchaos prepare, fetches it with %s", release, maven)
	default:
		jars.Problem = errmsg.New(fmt.Errorf("found no Maven to fetch Kafka %s with", release)).Try("install Maven, or point " + HomeVariable + " at an unpacked Kafka")
	}
	return []runtime.Fact{{Label: "Java", Text: r.java.version + " in " + r.java.home}, jars}
}

// Sweep removes the folders of dead owners, and returns their paths.
func Sweep() []string { return sweep(os.TempDir()) }
