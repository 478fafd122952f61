package harness

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/internal/advice"
	"github.com/kraftchaos/kraftchaos/internal/control"
	"github.com/kraftchaos/kraftchaos/internal/kraft"
)

// Tool is a run of one of Kafka's command-line tools, from the jars of the cluster's first node.
// It runs beside the nodes, with nothing on its standard input, and no fault touches it.
//
// These are replaced in Args and in the contents of Files:
//
//	{bootstrap}    the running brokers, for --bootstrap-server
//	{controllers}  the running controllers, for --bootstrap-controller
//	{host}         a loopback address on which the tool may listen
type Tool struct {
	// Name is that of the script in Kafka's bin folder, such as "kafka-topics".
	Name string
	Args []string
	// Files are written to the tool's working folder, by relative path.
	Files map[string]string
	// Until ends a tool that would run for ever, once it has printed this text.
	Until string
}

// ToolResult is how a tool ended. One that Until ended has exit code 0.
type ToolResult struct {
	// Output is standard output and standard error together.
	Output   string
	ExitCode int
}

const (
	toolsPackage = "org.apache.kafka.tools."
	serverTool   = "kafka-server-start"
)

// toolClasses lists the main classes that each tool has had, the newest first.
var toolClasses = map[string][]string{
	"kafka-acls":                {toolsPackage + "AclCommand"},
	"kafka-broker-api-versions": {toolsPackage + "BrokerApiVersionsCommand"},
	"kafka-cluster":             {toolsPackage + "ClusterTool"},
	"kafka-configs":             {toolsPackage + "ConfigCommand", "kafka.admin.ConfigCommand"},
	"kafka-console-consumer":    {toolsPackage + "consumer.ConsoleConsumer"},
	"kafka-consumer-groups":     {toolsPackage + "consumer.group.ConsumerGroupCommand"},
	"kafka-consumer-perf-test":  {toolsPackage + "ConsumerPerformance"},
	"kafka-delete-records":      {toolsPackage + "DeleteRecordsCommand"},
	"kafka-features":            {toolsPackage + "FeatureCommand"},
	"kafka-get-offsets":         {toolsPackage + "GetOffsetShell"},
	"kafka-groups":              {toolsPackage + "GroupsCommand"},
	"kafka-leader-election":     {toolsPackage + "LeaderElectionCommand"},
	"kafka-log-dirs":            {toolsPackage + "LogDirsCommand"},
	"kafka-metadata-quorum":     {toolsPackage + "MetadataQuorumCommand"},
	"kafka-producer-perf-test":  {toolsPackage + "ProducerPerformance"},
	"kafka-reassign-partitions": {toolsPackage + "reassign.ReassignPartitionsCommand"},
	serverTool:                  {"kafka.Kafka"},
	"kafka-share-groups":        {toolsPackage + "consumer.group.ShareGroupCommand"},
	"kafka-storage":             {"kafka.tools.StorageTool"},
	"kafka-topics":              {toolsPackage + "TopicCommand"},
	"kafka-transactions":        {toolsPackage + "TransactionsCommand"},
	"kafka-verifiable-consumer": {toolsPackage + "VerifiableConsumer"},
	"kafka-verifiable-producer": {toolsPackage + "VerifiableProducer"},
}

// RunTool runs a tool to its end. An exit code other than 0 is a result, not an error.
func (c *Cluster) RunTool(ctx context.Context, tool Tool) (ToolResult, error) {
	name := strings.TrimSuffix(tool.Name, ".sh")
	var wrong problems
	if toolClasses[name] == nil {
		wrong.add("Name", advice.Unknown("tool", name, slices.Sorted(maps.Keys(toolClasses))))
	}
	placeholders := c.placeholders()
	job := control.Job{Files: map[string][]byte{}, Until: tool.Until}
	for _, path := range slices.Sorted(maps.Keys(tool.Files)) {
		if !fs.ValidPath(path) || path == "." {
			wrong.add("Files", fmt.Errorf("%q is not within the tool's folder; use a relative path with slashes and no \"..\"", path))
		}
		job.Files[path] = []byte(placeholders.Replace(tool.Files[path]))
	}
	if err := wrong.err("tool"); err != nil {
		return ToolResult{}, err
	}
	if name == serverTool {
		job.LogLevel = "INFO"
	}

	var outcome control.Outcome
	for _, class := range toolClasses[name] {
		job.Arguments = []string{class}
		for _, argument := range tool.Args {
			job.Arguments = append(job.Arguments, placeholders.Replace(argument))
		}
		var err error
		if outcome, err = c.nodes.Run(ctx, job); err != nil {
			return ToolResult(outcome), advice.New(fmt.Errorf("run %s: %w", name, err)).With("it said", advice.Tail(outcome.Output, 5))
		}
		if !strings.Contains(outcome.Output, "Could not find or load main class "+class) {
			break
		}
	}
	return ToolResult(outcome), nil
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
	return strings.NewReplacer(
		"{bootstrap}", kraft.ObserverListener.AdvertisedList(brokers),
		"{controllers}", kraft.ControllerListener.AdvertisedList(controllers),
		"{host}", c.nodes.Subnet().ToolHost(),
	)
}
