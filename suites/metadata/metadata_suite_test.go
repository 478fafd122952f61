package metadata_test

import (
	"testing"

	"github.com/kraftchaos/kraftchaos/suites/internal/specs"
)

func TestMetadata(t *testing.T) { specs.Run(t, "Metadata timeouts") }
