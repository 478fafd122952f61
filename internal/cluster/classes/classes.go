// Package classes holds the project's Java programs. Their class files are committed, because Kafka's image has no compiler.
package classes

import _ "embed" // for the classes

//go:generate go test -run TestClassFilesMatchTheirSources -update

// Meters is Meters.class, which runs a node and serves its metrics.
//
//go:embed Meters.class
var Meters string

// Spare is Spare.class, which warms a JVM up and then runs a node in it.
//
//go:embed Spare.class
var Spare string

// Driver is Driver.class, which lets a test drive Kafka's own client.
//
//go:embed Driver.class
var Driver string
