package control

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kraftchaos/kraftchaos/internal/agent"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
)

// smallJVM trades peak speed, which a test never reaches, for start-up time and memory.
var smallJVM = []string{
	"-Xms48m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:+ExitOnOutOfMemoryError",
	"-Dlog4j2.disableJmx=true", "-Dlog4j2.configurationFile=" + loggingFile,
}

const loggingFile = "log4j2.properties"

// logging sends everything to standard output, in the layout of Kafka's own files, and in UTC as the report expects.
// Log4j's shutdown hook would silence most of what a node logs after SIGTERM.
func logging(dir, level string) agent.File {
	return agent.File{Path: dir + "/" + loggingFile, Data: []byte(`shutdownHook=disable
rootLogger.level=` + level + `
rootLogger.appenderRef.out.ref=out
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=[%d{DEFAULT}{UTC}] %p %m (%c)%n
`)}
}

// installed is a Kafka whose class-data archive this cluster's JVMs can read.
type installed struct {
	runtime.Kafka
	archive string // empty if there is none
}

func (k *installed) flags(more ...string) []string {
	flags := slices.Clone(smallJVM)
	if k.archive != "" {
		flags = append(flags, "-XX:SharedArchiveFile="+k.archive)
	}
	return append(flags, more...)
}

func (c *Cluster) launchJVM(ctx context.Context, launch runtime.Launch, files ...agent.File) (runtime.Process, error) {
	c.using.RLock()
	defer c.using.RUnlock()
	if c.alive.Err() != nil {
		return nil, context.Cause(c.alive)
	}
	if err := c.site.Agent().Write(files...); err != nil {
		return nil, fmt.Errorf("write the files of %s: %w", launch.Dir, err)
	}
	return c.site.Launch(ctx, launch)
}

// Job is a JVM that runs to its end beside the nodes, and reaches them past every link.
type Job struct {
	// Arguments are JVM flags, the main class, and its arguments.
	Arguments []string
	// Files are written to the job's working folder.
	Files map[string][]byte
	// LogLevel is the least severity that is logged. The default is WARN.
	LogLevel string
	// Until, if set, ends the job once it has printed this text.
	Until string
	// collect reads results from the working folder of a job that succeeded.
	collect func(dir string) error
}

// Outcome is how a job ended.
type Outcome struct {
	Output   string
	ExitCode int
}

// Run runs a job on the jars of the cluster's first node.
func (c *Cluster) Run(ctx context.Context, job Job) (Outcome, error) {
	ctx, cancel := c.Bound(ctx)
	defer cancel()
	c.mu.Lock()
	kafka := c.nodes[c.topology.Nodes[0].ID].kafka
	c.mu.Unlock()
	return c.run(ctx, kafka, job)
}

func (c *Cluster) run(ctx context.Context, kafka *installed, job Job) (Outcome, error) {
	dir := fmt.Sprintf("job-%d", c.nextID())
	defer func() { _ = c.site.Agent().Remove(dir) }()
	if job.LogLevel == "" {
		job.LogLevel = "WARN"
	}
	files := []agent.File{logging(dir, job.LogLevel)}
	for _, name := range slices.Sorted(maps.Keys(job.Files)) {
		files = append(files, agent.File{Path: dir + "/" + name, Data: job.Files[name]})
	}
	output := new(logBuffer)
	printed := output.awaitText(job.Until)
	process, err := c.launchJVM(ctx, runtime.Launch{
		Kafka: kafka.Kafka, Dir: dir, Hosts: c.Subnet().DirectHosts(), Arguments: kafka.flags(job.Arguments...), Output: output,
	}, files...)
	if err != nil {
		return Outcome{}, err
	}
	select {
	case <-process.Done():
	case <-printed:
		err = kill(process)
		return Outcome{Output: output.String()}, err
	case <-ctx.Done():
		_ = kill(process)
		return Outcome{Output: output.String()}, context.Cause(ctx)
	}
	outcome := Outcome{Output: output.String(), ExitCode: process.Exit().Code}
	if outcome.ExitCode == 0 && job.collect != nil {
		err = job.collect(dir)
	}
	return outcome, err
}

func kill(process runtime.Process) error {
	if err := process.Signal(runtime.Kill); err != nil {
		return err
	}
	<-process.Done()
	return nil
}
