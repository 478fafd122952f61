//go:build dist

package docker

import "embed"

// make dist builds these first.
//
//go:embed carried/sidecar-amd64.gz carried/sidecar-arm64.gz
var released embed.FS

func init() { carried = released }
