package janitor

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Owner names this process, for the labels and folder names of what it creates.
func Owner() string {
	return fmt.Sprintf("%s.%d", machine(), os.Getpid())
}

// Gone reports whether an owner is known to have ended. One on another machine is not.
func Gone(owner string) bool {
	number, here := strings.CutPrefix(owner, machine()+".")
	pid, err := strconv.Atoi(number)
	return here && err == nil && pid > 0 && !exists(pid)
}

// machine tells apart the places in which a process id means the same process.
func machine() string {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	sum := sha256.Sum256([]byte(host + namespace))
	return fmt.Sprintf("%x", sum[:4])
}
