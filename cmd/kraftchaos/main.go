// Command kraftchaos starts real Kafka clusters, breaks them, and judges what clients did. See docs/command-line.md.
package main

import (
	"os"

	"github.com/kraftchaos/kraftchaos/internal/cli"
)

func main() { os.Exit(cli.Main()) }
