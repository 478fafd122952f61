package faults_test

import (
	"testing"

	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

func TestFaults(t *testing.T) { specs.Run(t, "Faults") }
