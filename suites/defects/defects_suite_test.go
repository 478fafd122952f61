//go:build defects

package defects_test

import (
	"testing"

	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

func TestDefects(t *testing.T) { specs.Run(t, "Defects in Kafka") }
