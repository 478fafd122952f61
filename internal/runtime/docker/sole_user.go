package docker

import (
	"os"

	"github.com/testcontainers/testcontainers-go/log"
)

const ryukVariable = "TESTCONTAINERS_RYUK_DISABLED"

// BeSoleUser turns off testcontainers-go's banner and Ryuk, which clusters do not need.
// That affects the whole process, so only the command may call it.
func BeSoleUser() {
	log.SetDefault(nopLogger{})
	if _, set := os.LookupEnv(ryukVariable); !set {
		_ = os.Setenv(ryukVariable, "true")
	}
}
