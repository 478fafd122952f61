//go:build !linux

package local

import (
	"os"

	"github.com/kraftchaos/kraftchaos/internal/runtime"
)

// New refuses every other system, so no signal is ever sent there.
var signals map[runtime.Signal]os.Signal
