package kraft_test

import (
	"testing"

	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

func TestKRaft(t *testing.T) { specs.Run(t, "KRaft") }
