//go:build !linux

package child

import "os/exec"

// Only Linux has a parent-death signal. Elsewhere the one child is a build, which ends by itself.
func bindToParent(*exec.Cmd) {}
