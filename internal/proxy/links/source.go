package links

import "embed"

// Source is this package's code, from which the sidecar can be built outside any Go module.
//
//go:embed connection.go link.go mesh.go rule.go toxic.go way.go
var Source embed.FS
