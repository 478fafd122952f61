package kraft

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// smallFootprint lets several clusters share a small machine, and keeps runs repeatable.
var smallFootprint = map[string]string{
	"num.network.threads":                          "1",
	"num.io.threads":                               "2",
	"background.threads":                           "2",
	"group.coordinator.threads":                    "1",
	"num.recovery.threads.per.data.dir":            "1",
	"log.cleaner.dedupe.buffer.size":               "2097152",
	"log.index.size.max.bytes":                     "1048576",
	"offsets.topic.num.partitions":                 "3",
	"transaction.state.log.num.partitions":         "3",
	"share.coordinator.state.topic.num.partitions": "3",
	"auto.leader.rebalance.enable":                 "false",
}

// shortTimers make a failover take about two seconds instead of nine.
var shortTimers = map[string]string{
	"broker.session.timeout.ms":                     "2000",
	"broker.heartbeat.interval.ms":                  "500",
	"controller.quorum.fetch.timeout.ms":            "1000",
	"controller.quorum.election.timeout.ms":         "300",
	"controller.quorum.election.backoff.max.ms":     "200",
	"controller.quorum.request.timeout.ms":          "1000",
	"controller.quorum.append.linger.ms":            "2",
	"controller.socket.timeout.ms":                  "3000",
	"replica.fetch.backoff.ms":                      "50",
	"replica.fetch.wait.max.ms":                     "100",
	"replica.socket.timeout.ms":                     "2000",
	"replica.lag.time.max.ms":                       "3000",
	"replica.high.watermark.checkpoint.interval.ms": "1000",
	"group.initial.rebalance.delay.ms":              "0",
	"group.min.session.timeout.ms":                  "500",
	"group.consumer.heartbeat.interval.ms":          "500",
	"group.consumer.min.heartbeat.interval.ms":      "500",
	"group.consumer.session.timeout.ms":             "10000",
	"group.consumer.min.session.timeout.ms":         "1000",
	"group.share.heartbeat.interval.ms":             "500",
	"group.share.min.heartbeat.interval.ms":         "500",
	"group.share.session.timeout.ms":                "10000",
	"group.share.min.session.timeout.ms":            "1000",
	// A share group gets no partitions for this long if a fault interrupts its first join.
	"group.share.initialize.retry.interval.ms": "5000",
}

const (
	linksReason  = "every connection must pass through the cluster's own links"
	layoutReason = "set the numbers of brokers and controllers instead"
	diskReason   = "the harness formats and removes the storage; set LogDirs for several directories"
)

// reserved lists the settings that users may not set, each with the reason.
var reserved = map[string]string{
	"node.id":                             "node ids start at 1, brokers first",
	"broker.id":                           "node ids start at 1, brokers first",
	"broker.rack":                         "set Racks instead",
	"process.roles":                       layoutReason,
	"controller.quorum.voters":            layoutReason,
	"controller.quorum.bootstrap.servers": "set DynamicQuorum instead",
	"listeners":                           linksReason,
	"advertised.listeners":                linksReason,
	"early.start.listeners":               linksReason,
	"listener.security.protocol.map":      linksReason,
	"controller.listener.names":           linksReason,
	"inter.broker.listener.name":          linksReason,
	"security.inter.broker.protocol":      linksReason,
	"log.dir":                             diskReason,
	"log.dirs":                            diskReason,
	"metadata.log.dir":                    diskReason,
}

// needBrokers lists the settings that may not exceed the number of brokers, or an internal topic could never be created or written.
var needBrokers = []string{
	"default.replication.factor",
	"offsets.topic.replication.factor",
	"transaction.state.log.replication.factor",
	"transaction.state.log.min.isr",
	"share.coordinator.state.topic.replication.factor",
	"share.coordinator.state.topic.min.isr",
	"min.insync.replicas",
}

// CheckSettings returns an error for each setting that is invalid on a cluster with this many brokers.
func CheckSettings(settings map[string]string, brokers int) []error {
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		count, _ := strconv.Atoi(strings.TrimSpace(settings[key]))
		switch {
		case key == "" || strings.ContainsAny(key, "= \t\r\n"):
			problems = append(problems, fmt.Errorf("%q is not the name of a setting; write one such as \"compression.type\"", key))
		case strings.HasPrefix(key, "KAFKA_"):
			property := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(key, "KAFKA_"), "_", "."))
			problems = append(problems, fmt.Errorf("%s is an environment variable of the Docker image, which Kafka would ignore; write %q", key, property))
		case reserved[key] != "":
			problems = append(problems, fmt.Errorf("%s would break the cluster's wiring; remove it: %s", key, reserved[key]))
		case slices.Contains(needBrokers, key) && count > brokers:
			problems = append(problems, fmt.Errorf("%s=%d needs more brokers than the cluster's %d; lower it or add brokers", key, count, brokers))
		}
	}
	return problems
}
