package janitor

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Owner identifies this process, for the labels and folder names of what it creates.
func Owner() string {
	return fmt.Sprintf("%s.%d", machine(), os.Getpid())
}

// Gone reports whether an owner is known to have ended. It is false for an owner on another machine.
func Gone(owner string) bool {
	number, here := strings.CutPrefix(owner, machine()+".")
	pid, err := strconv.Atoi(number)
	return here && err == nil && pid > 0 && !exists(pid)
}

// machine identifies the host and PID namespace, within which a process id is unique.
func machine() string {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	sum := sha256.Sum256([]byte(host + namespace))
	return fmt.Sprintf("%x", sum[:4])
}
