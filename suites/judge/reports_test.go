package judge_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

// commandRun is the result of "kraftchaos run --json".
type commandRun struct {
	Outcome  string
	Sends    struct{ Acknowledged int }
	Verdicts []check.Verdict
	Evidence string
	// printed is the program's own output.
	printed events
}

// Only the command reads a program's reports, so each of these specs starts a cluster.
var _ = Describe("An ordinary mistake that only a program's reports show:", Ordered, ContinueOnFailure, specs.Slow, func() {
	var command string
	BeforeAll(func() {
		DeferCleanup(gexec.CleanupBuildArtifacts)
		var err error
		command, err = gexec.Build("github.com/kraftchaos/kraftchaos/cmd/kraftchaos")
		Expect(err).NotTo(HaveOccurred())
	})

	run := func(ctx SpecContext, scenario, role, mode string, mistaken bool) (r commandRun) {
		GinkgoHelper()
		process := exec.CommandContext(ctx, command, "run", filepath.Join("testdata", scenario), "--json", "--as", role, "--artifacts", GinkgoT().TempDir(),
			"--", programPath(), programArgument, mode, strconv.FormatBool(mistaken))
		process.Stderr = GinkgoWriter
		output, err := process.Output()
		GinkgoWriter.Printf("%s", output)
		Expect(json.Unmarshal(output, &r)).To(Succeed(), "the command ended with %v", err)
		printed, err := os.ReadFile(filepath.Join(r.Evidence, "program.log"))
		Expect(err).NotTo(HaveOccurred())
		r.printed = parseEvents(printed)
		return r
	}

	// verdict returns a pattern for the verdict's summary and details, from the program's own counts.
	planted := func(mistake, scenario, role, mode string, caughtBy check.Check, verdict func(commandRun) string) {
		eachRun(mistake, func(name string) {
			It(name+" is caught by "+caughtBy.Name, func(ctx SpecContext) {
				r := run(ctx, scenario, role, mode, true)
				Expect(r.Outcome).To(Equal("broken"))
				var caught check.Verdict
				Expect(r.Verdicts).To(ContainElement(HaveField("Name", caughtBy.Name), &caught))
				Expect(caught.Status).To(Equal(check.Broken))
				Expect(textOf(caught.Finding)).To(MatchRegexp(verdict(r)))
			})
			It(name+", once corrected, holds", func(ctx SpecContext) {
				r := run(ctx, scenario, role, mode, false)
				Expect(r.Outcome).To(Equal("held"))
				Expect(r.printed.values()).To(HaveLen(r.Sends.Acknowledged))
			})
		})
	}

	planted("committing before processing", "consumer.yaml", "consumer", "commit-first", check.AllConsumed, func(r commandRun) string {
		return fmt.Sprintf(`^%d of %d records in orders were never processed by .*the program`, r.Sends.Acknowledged-len(r.printed.values()), r.Sends.Acknowledged)
	})

	planted("processing out of order", "consumer.yaml", "consumer", "reverse", check.ProcessedInOrder, func(r commandRun) string {
		late, furthest := 0, map[int]int64{}
		for _, e := range r.printed {
			if e.Offset < furthest[e.Partition] {
				late++
			}
			furthest[e.Partition] = max(furthest[e.Partition], e.Offset)
		}
		return fmt.Sprintf(`^%d records in orders were first processed by .*the program`, late)
	})

	planted("a dead producer beside a live one", "fatal-error.yaml", "producer", "fatal-error", check.RecoversWithin(recovery), func(commandRun) string {
		return `^(client shop|the program) to orders made no progress`
	})

	planted("a swallowed commit error", "commit-error.yaml", "producer", "commit-error", check.NoLoss, func(commandRun) string {
		return fmt.Sprintf(`^%d acknowledged records are in aborted transactions`, 2*partitions) + byCulprit
	})
})
