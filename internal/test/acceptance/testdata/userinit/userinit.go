// Package userinit stands for a user's package whose init has a side effect.
// It imports so little that Go initialises it before most of kraftchaos.
package userinit

import "os"

// Variable names a folder, in which each run of init makes a new entry.
const Variable = "KRAFTCHAOS_TEST_INITS"

func init() {
	if dir := os.Getenv(Variable); dir != "" {
		_, _ = os.MkdirTemp(dir, "init")
	}
}
