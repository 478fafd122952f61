//go:build !linux

package agent

import "errors"

// Nodes always run on Linux, and so does the agent that serves them.
func inspect(string) (Process, error) { return Process{}, errors.ErrUnsupported }

func outliveNodes() {}
