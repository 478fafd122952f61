package docker

import (
	"os"

	"github.com/testcontainers/testcontainers-go/log"
)

const ryukVariable = "TESTCONTAINERS_RYUK_DISABLED"

// BeSoleUser changes what testcontainers-go does for the whole process, and so is not for a library to call.
// It silences its banner, and spares the pull of Ryuk's image, since clusters are cleaned up without that.
func BeSoleUser() {
	log.SetDefault(silence{})
	if _, set := os.LookupEnv(ryukVariable); !set {
		_ = os.Setenv(ryukVariable, "true")
	}
}
