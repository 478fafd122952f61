// The suite judge plants ordinary mistakes on real clusters. Each must be caught, and its corrected twin must hold.
package judge_test

import (
	"flag"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

var runs = flag.Int("runs", 1, "how many times in a row each planted mistake, and its twin, must pass")

func TestJudge(t *testing.T) { specs.Run(t, "Judge") }

// Topics are placed on the brokers only, so that killing them all leaves the quorum alone.
var config = harness.Config{Brokers: 3, Controllers: 1}

var everyRecordCheck = []check.Check{check.NoLoss, check.NoDuplicates, check.InOrder, check.NoPhantoms, check.NoHang}

func recordOf(record *kgo.Record) workload.Record {
	return workload.Record{Key: record.Key, Value: record.Value}
}
