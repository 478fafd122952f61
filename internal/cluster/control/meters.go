package control

import (
	"github.com/kraftchaos/kraftchaos/internal/cluster/classes"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/runtime"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
)

// MetersPort is where a node serves its metrics, on its own loopback address. Meters.java describes the protocol.
const MetersPort kraft.Listener = 17470

// addMainClass adds the main class to a node's launch, and returns the files that this needs.
func (c *Cluster) addMainClass(id int, kafka *installed, launch *runtime.Launch) []agent.File {
	if !c.options.Metrics {
		launch.Arguments = append(launch.Arguments, "kafka.Kafka", propertiesFile)
		return nil
	}
	launch.Kafka = kafka.with(".")
	launch.Arguments = append(launch.Arguments, "Meters", c.Subnet().Real(id, MetersPort), propertiesFile)
	return []agent.File{{Path: launch.Dir + "/Meters.class", Data: []byte(classes.Meters)}}
}
