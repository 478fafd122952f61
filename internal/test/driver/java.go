package driver

import (
	"context"
	"errors"
	"regexp"
	"strconv"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/classes"
)

// Java is a JVM that runs any number of Kafka Java clients, from the cluster's jars. Its output holds their logs.
type Java struct {
	*harness.RunningTool
	// Host is the loopback address on which it listens.
	Host string
	port int
}

var listening = regexp.MustCompile(`listening on (\S+) port (\d+)\.`)

// StartJava starts a JVM, which runs until it or the cluster is stopped.
func StartJava(ctx context.Context, cluster *harness.Cluster) (*Java, error) {
	tool, err := cluster.StartTool(ctx, harness.Tool{
		Main: "Driver", Args: []string{"{host}", "{clients}"}, Files: map[string]string{"Driver.class": classes.Driver},
	})
	if err != nil {
		return nil, err
	}
	match, err := tool.AwaitOutput(ctx, listening)
	if err != nil {
		return nil, errors.Join(err, tool.Stop())
	}
	port, _ := strconv.Atoi(match[2])
	return &Java{tool, match[1], port}, nil
}

// Open creates a client with Kafka's defaults, the cluster's bootstrap addresses and the given settings.
func (j *Java) Open(ctx context.Context, role Role, settings Settings) (*Client, error) {
	connection, err := j.Dial(ctx, j.port)
	if err != nil {
		return nil, err
	}
	return Open(ctx, connection, role, settings)
}
