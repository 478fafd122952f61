//go:build !linux

package child

import "os/exec"

// Only Linux has a parent-death signal. Elsewhere a build ends by itself, and a janitor kills the user's program.
func bindToParent(*exec.Cmd) {}
