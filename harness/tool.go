package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Tool describes one of Kafka's command-line tools, or your own Java program, to run with the jars of the
// cluster's first node. It runs next to the nodes, with empty standard input.
//
// These placeholders are replaced in Args and in text Files:
//
//	{bootstrap}    the running brokers, for --bootstrap-server; these connections bypass faults and the trace
//	{clients}      the brokers as any client reaches them, subject to faults and in the trace
//	{controllers}  the running controllers, for --bootstrap-controller
//	{host}         a loopback address on which the tool may listen
type Tool struct {
	// Name is the name of the script in Kafka's bin folder, such as "kafka-topics".
	// kafka-verifiable-producer sets retries=0, which turns idempotence off; override that in a --producer.config file.
	Name string
	// Main is an alternative to Name. It is a class in Kafka's jars, in Files, or in a jar among Files.
	// Kafka's image has no compiler, so compile it beforehand, for Java 17.
	Main string
	Args []string
	// Files are written to the tool's working folder, by relative path. On a leased cluster they must be smaller than 190 MiB together.
	Files map[string]string
	// Until stops the tool once it has printed this text. Use it for tools that never exit.
	Until string
}

// ToolResult is how a tool ended. A tool that Until stopped has exit code 0.
type ToolResult struct {
	// Output is standard output and standard error together.
	Output   string
	ExitCode int
}

const (
	toolsPackage = "org.apache.kafka.tools."
	serverTool   = "kafka-server-start"
)

// toolsSince holds the first Kafka version that has a tool in toolsPackage, and its class before that, if it had one.
var toolsSince = map[string]struct{ version, formerly string }{
	"kafka-acls":                {"4.0", "kafka.admin.AclCommand"},
	"kafka-broker-api-versions": {"4.0", "kafka.admin.BrokerApiVersionsCommand"},
	"kafka-configs":             {"4.4", "kafka.admin.ConfigCommand"},
	"kafka-groups":              {"4.0", ""},
	"kafka-share-groups":        {"4.0", ""},
}

// toolClasses holds each tool's main class.
var toolClasses = map[string]string{
	"kafka-acls":                toolsPackage + "AclCommand",
	"kafka-broker-api-versions": toolsPackage + "BrokerApiVersionsCommand",
	"kafka-cluster":             toolsPackage + "ClusterTool",
	"kafka-configs":             toolsPackage + "ConfigCommand",
	"kafka-console-consumer":    toolsPackage + "consumer.ConsoleConsumer",
	"kafka-consumer-groups":     toolsPackage + "consumer.group.ConsumerGroupCommand",
	"kafka-consumer-perf-test":  toolsPackage + "ConsumerPerformance",
	"kafka-delete-records":      toolsPackage + "DeleteRecordsCommand",
	"kafka-features":            toolsPackage + "FeatureCommand",
	"kafka-get-offsets":         toolsPackage + "GetOffsetShell",
	"kafka-groups":              toolsPackage + "GroupsCommand",
	"kafka-leader-election":     toolsPackage + "LeaderElectionCommand",
	"kafka-log-dirs":            toolsPackage + "LogDirsCommand",
	"kafka-metadata-quorum":     toolsPackage + "MetadataQuorumCommand",
	"kafka-producer-perf-test":  toolsPackage + "ProducerPerformance",
	"kafka-reassign-partitions": toolsPackage + "reassign.ReassignPartitionsCommand",
	serverTool:                  "kafka.Kafka",
	"kafka-share-groups":        toolsPackage + "consumer.group.ShareGroupCommand",
	"kafka-storage":             "kafka.tools.StorageTool",
	"kafka-topics":              toolsPackage + "TopicCommand",
	"kafka-transactions":        toolsPackage + "TransactionsCommand",
	"kafka-verifiable-consumer": toolsPackage + "VerifiableConsumer",
	"kafka-verifiable-producer": toolsPackage + "VerifiableProducer",
}

var className = regexp.MustCompile(`^[\pL_$][\pL\pN_$.]*$`)

// RunTool runs a tool and waits for it to exit. An exit code other than 0 is a result, not an error.
func (c *Cluster) RunTool(ctx context.Context, tool Tool) (ToolResult, error) {
	running, err := c.StartTool(ctx, tool)
	if err != nil {
		return ToolResult{}, err
	}
	return running.Wait(ctx)
}

// RunningTool is a tool in the background. It is safe for concurrent use, and stops when the cluster does.
type RunningTool struct {
	name  string
	nodes control.View
	job   control.StartedJob
}

// StartTool starts a tool in the background. ctx bounds only the start.
func (c *Cluster) StartTool(ctx context.Context, tool Tool) (*RunningTool, error) {
	job, err := c.jobOf(tool)
	if err != nil {
		return nil, err
	}
	running := &RunningTool{name: cmp.Or(tool.Name, tool.Main), nodes: c.nodes}
	if running.job, err = c.nodes.StartJob(ctx, job); err != nil {
		return nil, fmt.Errorf("start %s: %w", running.name, err)
	}
	return running, nil
}

// Output returns standard output and standard error so far. Beyond 16 MB the oldest lines are dropped.
func (t *RunningTool) Output() string { return t.job.Progress().Output }

// AwaitOutput returns the first match of a pattern in the output, with its groups. It gives up at once if the tool ends without one.
func (t *RunningTool) AwaitOutput(ctx context.Context, pattern *regexp.Regexp) (match []string, err error) {
	err = t.nodes.Await(ctx, fmt.Sprintf("%s to print %q", t.name, pattern), func(context.Context) error {
		progress := t.job.Progress()
		switch match = pattern.FindStringSubmatch(progress.Output); {
		case match != nil:
			return nil
		case progress.Ended:
			return await.Final(errors.New("it has ended"))
		}
		return errors.New("it is running")
	})
	return match, t.explain(err)
}

// Dial connects to a port on which the tool listens at {host}.
func (t *RunningTool) Dial(ctx context.Context, port int) (net.Conn, error) {
	connection, err := t.nodes.Dial(ctx, probe.Address{Node: kraft.Tool, Listener: kraft.Listener(port)})
	return connection, t.explain(err)
}

// Wait returns once the tool has ended. If the wait times out or is canceled, it kills the tool.
func (t *RunningTool) Wait(ctx context.Context) (ToolResult, error) {
	ctx, cancel := t.nodes.Bound(ctx)
	defer cancel()
	outcome, err := t.job.Wait(ctx)
	return ToolResult(outcome), t.explain(err)
}

// Stop kills the tool. It is idempotent, and the output stays readable.
func (t *RunningTool) Stop() error { return t.explain(t.job.Stop()) }

func (t *RunningTool) explain(err error) error {
	if err == nil {
		return nil
	}
	return errmsg.New(fmt.Errorf("run %s: %w", t.name, err)).With("it said", errmsg.Tail(t.Output(), 5))
}

func (c *Cluster) jobOf(tool Tool) (control.Job, error) {
	var wrong problems
	name, placeholders := strings.TrimSuffix(tool.Name, ".sh"), c.placeholders()
	job := control.Job{Arguments: []string{cmp.Or(tool.Main, toolClasses[name])}, Files: map[string][]byte{}, Until: tool.Until}
	switch {
	case tool.Main == "" && toolClasses[name] == "":
		wrong.add("Name", errmsg.Unknown("tool", name, slices.Sorted(maps.Keys(toolClasses))))
	case tool.Main != "" && name != "":
		wrong.add("Main", errors.New("it takes the place of Name; set only one of them"))
	case tool.Main != "" && !className.MatchString(tool.Main):
		wrong.add("Main", fmt.Errorf("%q is not the name of a class; write one such as \"com.example.Main\"", tool.Main))
	case tool.Main != "":
		job.ClassPath = []string{"."}
	case name == serverTool:
		job.LogLevel = "INFO"
	case c.nodes.Nodes()[0].Version < toolsSince[name].version:
		if job.Arguments[0] = toolsSince[name].formerly; job.Arguments[0] == "" {
			wrong.add("Name", fmt.Errorf("version %s of Kafka has no %s; use %s or newer", c.nodes.Nodes()[0].Version, name, toolsSince[name].version))
		}
	}
	for _, argument := range tool.Args {
		job.Arguments = append(job.Arguments, placeholders.Replace(argument))
	}
	for _, path := range slices.Sorted(maps.Keys(tool.Files)) {
		if !fs.ValidPath(path) || path == "." || strings.Contains(path, ":") {
			wrong.add("Files", fmt.Errorf("%q is not within the tool's folder; use a relative path with slashes, and no \"..\" or colon", path))
		}
		content := tool.Files[path]
		if strings.HasSuffix(path, ".jar") {
			job.ClassPath = append(job.ClassPath, path)
		} else if utf8.ValidString(content) {
			content = placeholders.Replace(content)
		}
		job.Files[path] = []byte(content)
	}
	return job, wrong.err("tool")
}

func (c *Cluster) placeholders() *strings.Replacer {
	var brokers, controllers []int
	for _, member := range c.nodes.Nodes() {
		if member.Status == control.Running && member.Broker {
			brokers = append(brokers, member.ID)
		}
		if member.Status == control.Running && member.Controller {
			controllers = append(controllers, member.ID)
		}
	}
	// Under Docker a tool is in a container, which cannot reach the host's loopback address.
	network, clients := c.nodes.Network()
	if network == "" {
		clients = c.Bootstrap()
	}
	return strings.NewReplacer(
		"{clients}", strings.Join(clients, ","),
		"{bootstrap}", kraft.ObserverListener.AdvertisedList(brokers),
		"{controllers}", kraft.ControllerListener.AdvertisedList(controllers),
		"{host}", c.nodes.Subnet().ToolHost(),
	)
}
