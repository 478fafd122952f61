//go:build dist

package docker

import "embed"

// make dist builds these first.
//
//go:embed carried
var released embed.FS

func init() { prebuilt = released }
