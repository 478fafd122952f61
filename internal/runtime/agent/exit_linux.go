package agent

import (
	"os"
	"syscall"
	"time"
)

// lingerTime is how long the engine gets to remove the nodes' containers. A live owner does not wait for it.
const lingerTime = 5 * time.Second

// outliveNodes kills the nodes and waits, because Podman gives up removing a container while others share its namespaces.
func outliveNodes() {
	// Only as the first process of a PID namespace does the sidecar signal nothing but its own nodes.
	if os.Getpid() == 1 && syscall.Kill(-1, syscall.SIGKILL) == nil {
		time.Sleep(lingerTime)
	}
}
