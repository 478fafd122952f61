package harness

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

// Metric is one JMX bean of a node.
type Metric struct {
	// Name is its object name, such as "kafka.server:type=ReplicaManager,name=LeaderCount".
	Name string
	// Values holds its numeric attributes, such as "Count" or "Value".
	Values map[string]float64
}

// Metrics returns the JMX beans of a running node whose names match a pattern, such as
// "kafka.network:type=RequestMetrics,name=ErrorsPerSec,*", in order of name. It needs Config.Metrics.
// Kafka creates many beans on first use, and a restart resets them all.
// No JMX port is opened, because Java's agent also listens on every interface and lets its callers run code.
func (c *Cluster) Metrics(ctx context.Context, node int, pattern string) ([]Metric, error) {
	running := func(n control.NodeInfo) bool { return n.ID == node && n.Status == control.Running }
	switch {
	case !c.config.Metrics:
		return nil, fmt.Errorf("%w: this cluster serves no metrics; set Config.Metrics", ErrInvalid)
	case !slices.ContainsFunc(c.nodes.Nodes(), running):
		return nil, fmt.Errorf("%w: node %d is not running, so it has no metrics; name one that is, or heal it", ErrInvalid, node)
	case strings.ContainsAny(pattern, "\r\n"):
		return nil, badPattern(pattern, "it holds a line break")
	}
	var answer string
	// A node that has just been started does not listen yet.
	err := c.nodes.Await(ctx, fmt.Sprintf("the metrics of node %d", node), func(ctx context.Context) (err error) {
		answer, err = c.queryMetrics(ctx, node, pattern)
		return err
	})
	if err != nil {
		return nil, err
	}
	if reason, refused := strings.CutPrefix(answer, refusedPattern); refused {
		return nil, badPattern(pattern, strings.TrimSpace(reason))
	}
	return parseMetrics(answer), nil
}

const refusedPattern = "refused\t"

func badPattern(pattern, reason string) error {
	return fmt.Errorf("%w: %q is not a JMX pattern (%s); write one such as \"kafka.server:type=ReplicaManager,*\"", ErrInvalid, pattern, reason)
}

func (c *Cluster) queryMetrics(ctx context.Context, node int, pattern string) (string, error) {
	connection, err := c.nodes.Dial(ctx, probe.Address{Node: node, Listener: control.MetersPort})
	if err != nil {
		return "", err
	}
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	if _, err := io.WriteString(connection, pattern+"\n"); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(connection)
	if !bytes.HasSuffix(answer, []byte("end\n")) && !bytes.HasPrefix(answer, []byte(refusedPattern)) {
		return "", cmp.Or(err, io.ErrUnexpectedEOF)
	}
	return string(answer), nil
}

func parseMetrics(answer string) (metrics []Metric) {
	for line := range strings.SplitSeq(answer, "\n") {
		fields := strings.Split(line, "\t")
		if len(fields) != 4 {
			continue
		}
		if len(metrics) == 0 || metrics[len(metrics)-1].Name != fields[1] {
			metrics = append(metrics, Metric{Name: fields[1], Values: map[string]float64{}})
		}
		metrics[len(metrics)-1].Values[fields[2]], _ = strconv.ParseFloat(fields[3], 64)
	}
	slices.SortFunc(metrics, func(a, b Metric) int { return cmp.Compare(a.Name, b.Name) })
	return metrics
}
