// Command sidecar holds a cluster's links and files in the container whose network
// and PID namespaces the nodes share. The harness builds and starts it by itself.
package main

import (
	"os"

	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
)

func main() { os.Exit(agent.RunSidecar()) }
