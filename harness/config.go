package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/secure"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Runtime is a way to run nodes.
type Runtime string

// The runtimes.
const (
	// Docker runs each node in a container.
	Docker Runtime = "docker"
	// Local runs each node as a child process. It needs Linux, Java 17 and Maven.
	Local Runtime = "local"
)

// Timers is a profile of Kafka's timeouts and intervals.
type Timers string

// The profiles.
const (
	// ShortTimers replace a dead leader in about two seconds.
	ShortTimers Timers = "short"
	// KafkaTimers are Kafka's defaults, as in production. They replace a dead leader in about nine seconds.
	KafkaTimers Timers = "kafka"
)

// Config describes a cluster. The zero value is three combined nodes.
type Config struct {
	// Brokers is 3 by default. Their ids start at 1.
	Brokers int
	// Controllers is the number of dedicated controllers: 1, 3 or 5. Their ids follow those of
	// the brokers. By default there are none, and the first 1, 3 or 5 brokers are controllers too.
	Controllers int
	// DynamicQuorum keeps the voters in the metadata log (KIP-853), where they can be changed.
	DynamicQuorum bool

	// Kafka is a release from 3.9 to 4.4, or a line such as "4.1" for the latest release in it.
	// The default is KRAFTCHAOS_KAFKA, or else 4.4.0.
	Kafka string
	// ReleaseVersion formats the cluster with the feature levels of an older release, such as "4.0".
	ReleaseVersion string
	// Features sets single feature levels when the cluster is formatted, such as "group.version".
	Features map[string]int

	// Timers is ShortTimers by default.
	Timers Timers
	// Settings are Kafka properties for every node.
	Settings map[string]string
	// NodeSettings are properties for single nodes, by id. They override Settings.
	NodeSettings map[int]map[string]string
	// Racks are assigned to the brokers round-robin.
	Racks []string
	// LogDirs is the number of data directories on each broker. The default is 1.
	LogDirs int
	// Metrics makes the nodes' JMX metrics readable with Cluster.Metrics.
	Metrics bool

	// JVMOptions are given to the JVM of every node, after the harness's own. {node} stands for the node's id, and {host}
	// for its own loopback address. The jar of a -javaagent is a file on this machine, on either runtime.
	JVMOptions []string
	// Jars are files on this machine that follow Kafka's own on every node's class path, such as a plug-in.
	Jars []string
	// Files are copied from this machine to every node, where options and settings name them as files/NAME.
	Files []string

	// Security configures TLS, SASL and ACLs for clients. By default there is none.
	Security Security
	// Names advertises the brokers by name to apps that are images or functions, and to clients that use Cluster.Names.
	// Faults can then make a name fail or move. Other clients get numeric addresses, as they do by default.
	Names bool

	// Port is the bootstrap port of broker 1. The other brokers use the next ports. By default, free ports are chosen.
	Port int
	// Runtime defaults to KRAFTCHAOS_RUNTIME, or else to Docker if an engine can run the cluster, or else to Local.
	Runtime Runtime
	// Timeout bounds each wait. The default is 90 seconds, and twice that with KafkaTimers.
	Timeout time.Duration
	// Seed determines the random targets of faults. The default is KRAFTCHAOS_SEED, or else a random one.
	Seed uint64
	// Log receives the cluster's timeline as it happens. By default it is not printed.
	Log io.Writer
	// Progress receives messages about slow one-time work, such as downloads. The default is standard error.
	Progress io.Writer
}

const (
	runtimeVariable = "KRAFTCHAOS_RUNTIME"
	kafkaVariable   = "KRAFTCHAOS_KAFKA"
	seedVariable    = "KRAFTCHAOS_SEED"
	coldVariable    = "KRAFTCHAOS_COLD"
	defaultTimeout  = 90 * time.Second
	maxLogDirs      = 16
)

// Validate reports every problem of the config, and of the environment variables that supply its defaults.
func (c Config) Validate() error {
	_, err := c.resolve()
	return err
}

// problems collects what is wrong with an input, so that all of it is reported at once.
type problems []errmsg.Line

func (p *problems) add(field string, errs ...error) {
	for _, err := range errs {
		if err != nil {
			*p = append(*p, errmsg.Line{Label: field, Text: err.Error()})
		}
	}
}

func (p *problems) err(input string) error {
	if len(*p) == 0 {
		return nil
	}
	err := errmsg.New(fmt.Errorf("%w: %s", ErrInvalid, input))
	for _, problem := range *p {
		err = err.With(problem.Label, problem.Text)
	}
	return err
}

// resolve fills in the defaults.
func (c Config) resolve() (Config, error) {
	var wrong problems
	c.Brokers = cmp.Or(c.Brokers, 3)
	c.checkLayout(&wrong)

	kafka, source := fieldOrVariable("Kafka", c.Kafka, kafkaVariable)
	if c.Kafka = kafka; kafka != "" {
		_, err := kraft.ResolveVersion(kafka)
		wrong.add(source, err)
	}
	runtime, source := fieldOrVariable("Runtime", string(c.Runtime), runtimeVariable)
	if c.Runtime = Runtime(runtime); runtime != "" && !slices.Contains(control.Runtimes, runtime) {
		wrong.add(source, errmsg.Unknown("runtime", runtime, control.Runtimes))
	}
	if c.Timers = cmp.Or(c.Timers, ShortTimers); c.Timers != ShortTimers && c.Timers != KafkaTimers {
		wrong.add("Timers", errmsg.Unknown("profile", string(c.Timers), []string{string(ShortTimers), string(KafkaTimers)}))
	}
	switch {
	case c.Timeout < 0:
		wrong.add("Timeout", fmt.Errorf("%s is negative; use 0 for the default", c.Timeout))
	case c.Timeout == 0 && c.Timers == KafkaTimers:
		c.Timeout = 2 * defaultTimeout
	case c.Timeout == 0:
		c.Timeout = defaultTimeout
	}
	if text := os.Getenv(seedVariable); c.Seed == 0 && text != "" {
		var err error
		if c.Seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			wrong.add(seedVariable, fmt.Errorf("%q is not a whole number; copy the seed that a failure printed", text))
		}
	} else if c.Seed == 0 {
		c.Seed = 1 + rand.Uint64N(99999)
	}
	if c.Progress == nil {
		c.Progress = os.Stderr
	}
	_, err := coldStarts()
	wrong.add(coldVariable, err)
	c.checkSettings(&wrong)
	wrong.add("JVMOptions", c.additions().CheckOptions()...)
	wrong.add("Files", c.additions().CheckFiles()...)
	wrong.add("Security", c.Security.problems()...)
	return c, wrong.err("cluster config")
}

func coldStarts() (bool, error) {
	text := os.Getenv(coldVariable)
	cold, err := strconv.ParseBool(cmp.Or(text, "0"))
	if err != nil {
		return false, fmt.Errorf("%q is neither on nor off; set it to 1 to restart nodes in new JVMs, or unset it", text)
	}
	return cold, nil
}

func fieldOrVariable(field, value, variable string) (chosen, source string) {
	if value != "" {
		return value, field
	}
	return os.Getenv(variable), variable
}

func (c Config) checkLayout(wrong *problems) {
	if c.Brokers < 0 || c.Brokers > kraft.MaxNodeID-max(c.Controllers, 0) {
		wrong.add("Brokers", fmt.Errorf("%d is impossible; a cluster has at least 1 broker and at most %d nodes", c.Brokers, kraft.MaxNodeID))
	}
	if !slices.Contains([]int{0, 1, 3, 5}, c.Controllers) {
		wrong.add("Controllers", fmt.Errorf("%d is not a quorum's size; use 1, 3 or 5, or 0 for combined nodes", c.Controllers))
	}
	if highest := math.MaxUint16 - max(c.Brokers, 1) + 1; c.Port < 0 || c.Port > highest {
		wrong.add("Port", fmt.Errorf("%d is out of range; use 1 to %d, or 0 for any free ones", c.Port, highest))
	}
	if c.LogDirs < 0 || c.LogDirs > maxLogDirs {
		wrong.add("LogDirs", fmt.Errorf("%d is out of range; use 1 to %d", c.LogDirs, maxLogDirs))
	}
	if len(c.Racks) > max(c.Brokers, 0) {
		wrong.add("Racks", fmt.Errorf("%d racks cannot all have one of %d brokers; name fewer, or add brokers", len(c.Racks), c.Brokers))
	}
	if slices.Contains(c.Racks, "") {
		wrong.add("Racks", errors.New("a rack has no name; name them all"))
	}
}

var (
	featureName    = regexp.MustCompile(`^[a-z][a-z.]*$`)
	releaseVersion = regexp.MustCompile(`^\d+\.\d+(-IV\d+)?$`)
)

func (c Config) checkSettings(wrong *problems) {
	brokers := max(c.Brokers, 1)
	wrong.add("Settings", kraft.CheckSettings(c.Settings, brokers)...)
	for _, id := range slices.Sorted(maps.Keys(c.NodeSettings)) {
		field := fmt.Sprintf("NodeSettings[%d]", id)
		if nodes := c.Brokers + c.Controllers; id < 1 || id > nodes {
			wrong.add(field, fmt.Errorf("there is no such node; the ids are 1 to %d", nodes))
		}
		wrong.add(field, kraft.CheckSettings(c.NodeSettings[id], brokers)...)
	}
	if c.ReleaseVersion != "" && !releaseVersion.MatchString(c.ReleaseVersion) {
		wrong.add("ReleaseVersion", fmt.Errorf("%q is not a metadata version; write one such as \"4.0\" or \"3.9-IV0\"", c.ReleaseVersion))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Features)) {
		switch {
		case name == kraftVersion:
			wrong.add("Features", errors.New(kraftVersion+" follows from the kind of quorum; set DynamicQuorum instead"))
		case !featureName.MatchString(name) || c.Features[name] < 0:
			wrong.add("Features", fmt.Errorf("%s=%d is not a feature and a level; write one such as group.version=1", name, c.Features[name]))
		}
	}
}

func (c Config) topology() kraft.Topology {
	nodes := kraft.Layout(c.Brokers, c.Controllers)
	for i := range nodes {
		nodes[i].Settings = maps.Clone(c.NodeSettings[nodes[i].ID])
		if nodes[i].Broker && len(c.Racks) > 0 {
			nodes[i].Rack = c.Racks[i%len(c.Racks)]
		}
	}
	return kraft.Topology{
		Nodes: nodes, Dynamic: c.DynamicQuorum, KafkaTimers: c.Timers == KafkaTimers, LogDirs: c.LogDirs, Settings: maps.Clone(c.Settings),
		Names: c.Names, Secrets: secure.Secrets{Options: c.Security.options()},
	}
}

func (c Config) additions() control.Additions {
	return control.Additions{Options: c.JVMOptions, Jars: c.Jars, Files: c.Files}
}

func (c Config) formatFlags() []string {
	var flags []string
	if c.ReleaseVersion != "" {
		flags = append(flags, "--release-version", c.ReleaseVersion)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Features)) {
		flags = append(flags, "--feature", fmt.Sprintf("%s=%d", name, c.Features[name]))
	}
	return flags
}
