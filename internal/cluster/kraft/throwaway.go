package kraft

import (
	"fmt"
	"maps"
)

// Throwaway is the id of the server on which a spare JVM warms up.
const Throwaway = Tool + 1

// ThrowawayProperties configures that server: a cluster of one, on an address that no node has. It is
// known by that address, so that its JVM looks up no name and caches none.
func (s Subnet) ThrowawayProperties() map[string]string {
	node := Node{ID: Throwaway, Broker: true, Controller: true}
	properties := Topology{Nodes: []Node{node}}.Properties(node, Placement{Subnet: s})
	maps.Copy(properties, map[string]string{
		"advertised.listeners":     properties["listeners"],
		"controller.quorum.voters": fmt.Sprintf("%d@%s", Throwaway, s.Real(Throwaway, ControllerListener)),
		// Its start waits for a heartbeat, which also times out after this long. Its shutdown has nobody to hand over to.
		"broker.heartbeat.interval.ms": "100",
		"controlled.shutdown.enable":   "false",
	})
	return properties
}
