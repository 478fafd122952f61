package accept

import "embed"

// Source is this package's code, from which the sidecar can be built outside any Go module.
//
//go:embed accept.go
var Source embed.FS
