package links

import "embed"

// Source is this package's code, from which the sidecar can be built outside any Go module.
//
//go:embed connection.go direction.go link.go mesh.go rule.go toxic.go
var Source embed.FS
