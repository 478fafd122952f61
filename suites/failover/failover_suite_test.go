package failover_test

import (
	"testing"

	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

func TestFailover(t *testing.T) { specs.Run(t, "Failover") }
