package dataplane_test

import (
	"testing"

	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

func TestDataPlane(t *testing.T) { specs.Run(t, "Data plane") }
