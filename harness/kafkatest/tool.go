package kafkatest

import "github.com/kraftchaos/kraftchaos/harness"

// StartTool starts one of Kafka's command-line tools, or a Java program, in the background, and stops it when the test ends.
func (k *Cluster) StartTool(tool harness.Tool) *harness.RunningTool {
	k.t.Helper()
	running, err := k.cluster.StartTool(k.Context(), tool)
	k.must(err)
	k.t.Cleanup(func() { _ = running.Stop() })
	return running
}

// Metrics returns the JMX beans of a running node whose names match a pattern. It needs Config.Metrics.
func (k *Cluster) Metrics(node int, pattern string) []harness.Metric {
	k.t.Helper()
	metrics, err := k.cluster.Metrics(k.Context(), node, pattern)
	k.must(err)
	return metrics
}
