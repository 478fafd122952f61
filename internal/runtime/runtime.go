// Package runtime defines how JVMs are run, whether as containers or as child processes.
package runtime

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"

	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// ErrUnavailable is wrapped by errors that mean this machine lacks what a runtime needs.
// Tests may skip on it, so it must not wrap the failure of something that the machine has.
var ErrUnavailable = errors.New("no usable runtime")

// Runtime finds Kafka, and makes sites to run it on.
type Runtime interface {
	Name() string
	// Install makes a version of Kafka ready to run. An empty version means the default, or whichever the user's image or folder has.
	Install(ctx context.Context, version string) (Kafka, error)
	// Open makes a site, and removes the sites of processes that have died. serveClient handles
	// each connection that a container makes to a broker.
	Open(ctx context.Context, name string, serveClient func(node int, client net.Conn)) (Site, error)
	Close()
}

// Kafka is an installed version, together with the JVM that runs it.
type Kafka struct {
	Version string
	// Origin describes its source, for messages.
	Origin string
	// Java is the program or the image to run.
	Java string
	// ClassPath is sorted, as a class-data archive fits one order only.
	ClassPath []string
	// Key changes whenever a class-data archive would no longer fit.
	Key string
}

// Site is where one cluster's JVMs run: a loopback range and a folder.
type Site interface {
	Agent() *agent.Client
	Subnet() kraft.Subnet
	// Network names the Docker network from which containers can reach the site, and the
	// site's host name there. Both are empty if there is none.
	Network() (name, host string)
	// OpenNetwork creates that network, unless it exists.
	OpenNetwork() error
	// OpenAddresses gives the site a second address for containers, unless it has one, and returns both.
	OpenAddresses() ([2]netip.Addr, error)
	// Dial connects to an address in the site's loopback range.
	Dial(ctx context.Context, address string) (net.Conn, error)
	// Dir is the absolute path of the site's folder, as the JVMs see it.
	Dir() string
	// Share makes a file of this machine readable to the JVMs, and returns its path there.
	Share(file string) (string, error)
	Launch(ctx context.Context, launch Launch) (Process, error)
	// Lost is closed if the site ends by itself, which ends every JVM.
	Lost() <-chan struct{}
	// Close kills every JVM and removes everything.
	Close() error
}

// Launch describes a JVM to start.
type Launch struct {
	Kafka Kafka
	// Dir is the working folder, relative to the site's.
	Dir string
	// Hosts is a hosts file. The site adds the entries for its own names.
	Hosts string
	// Arguments follow the class path: JVM flags, the main class, and its arguments.
	Arguments []string
	Output    io.Writer
}

// HostsFile is in a JVM's working folder.
const HostsFile = "hosts"

// Files returns the files that the JVM needs. hostNames are the names of the host that it runs on.
func (l Launch) Files(hostNames ...string) []agent.File {
	own := "127.0.0.1 localhost " + strings.Join(hostNames, " ") + "\n"
	return []agent.File{{Path: l.Dir + "/" + HostsFile, Data: []byte(own + l.Hosts)}, {Path: l.Dir + "/tmp/.keep"}}
}

// JavaArguments returns the whole command line, given the working folder's absolute path.
func (l Launch) JavaArguments(dir string) []string {
	return append([]string{
		"-Djdk.net.hosts.file=" + HostsFile,
		"-Djava.net.preferIPv4Stack=true",
		// Native libraries and performance data would otherwise be left in the machine's /tmp.
		"-Djava.io.tmpdir=" + dir + "/tmp",
		"-XX:-UsePerfData",
		"-cp", strings.Join(l.Kafka.ClassPath, ":"),
	}, l.Arguments...)
}

// Signal is a signal's name.
type Signal string

// The signals that faults send.
const (
	Kill      Signal = "KILL"
	Terminate Signal = "TERM"
	Pause     Signal = "STOP"
	Resume    Signal = "CONT"
)

// Process is a running JVM.
type Process interface {
	// Signal succeeds even if the process has ended.
	Signal(signal Signal) error
	// Done is closed once the process has ended and all its output is written.
	Done() <-chan struct{}
	// Exit may be called once Done is closed.
	Exit() Exit
	// Rename makes a container's name look as if it had been launched in dir.
	Rename(ctx context.Context, dir string) error
}

// KilledCode is the exit code of a process that SIGKILL ended.
const KilledCode = 128 + 9

// Exit is how a process ended.
type Exit struct {
	// Code is 128 plus the signal's number if a signal ended it.
	Code        int
	OutOfMemory bool
}

// CheckRelease returns the Kafka version of a list of jars, or an error if it is unsupported
// or not the wanted one. The error names origin, and the variable that changes it.
func CheckRelease(jars []string, wanted, origin, variable string) (string, error) {
	found := kraft.VersionOf(jars)
	if found == "" {
		return "", errmsg.New(fmt.Errorf("%s holds no Kafka server jar (kafka_2.13-VERSION.jar)", origin)).
			Try("point " + variable + " at Apache Kafka 3.9 or 4.x, or unset it")
	}
	if _, err := kraft.ResolveVersion(found); err != nil {
		return "", errmsg.New(fmt.Errorf("%s holds Kafka %s, and only 3.9 to 4.4 are supported", origin, found)).
			Try("point " + variable + " at a supported version, or unset it")
	}
	if wanted != "" && !kraft.VersionMatches(found, wanted) {
		return "", errmsg.New(fmt.Errorf("%s holds Kafka %s, not the %s that was asked for", origin, found, wanted)).
			Try("ask for " + found + ", put {version} in " + variable + ", or unset it")
	}
	return found, nil
}

// Release returns the exact release to fetch for a version that may be empty or lack the patch number.
func Release(version string) (string, error) {
	if version == "" {
		return kraft.DefaultVersion, nil
	}
	return kraft.ResolveVersion(version)
}
