package quorum_test

import (
	"testing"

	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

func TestQuorum(t *testing.T) { specs.Run(t, "Quorum") }
