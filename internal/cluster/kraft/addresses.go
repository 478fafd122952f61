package kraft

import (
	"fmt"
	"strings"
)

// Listener is one of a node's ports. Every node uses the same port numbers on its
// own IP address. They are below the ephemeral range, and avoid the ports that
// compose files usually publish.
type Listener int

// The listeners.
const (
	ControllerListener Listener = 17461 + iota
	ReplicationListener
	// ClientListener serves clients on the host, through the tap.
	ClientListener
	// ContainerListener serves clients on the cluster's Docker network, through the tap.
	ContainerListener
	// ObserverListener serves the harness itself. It bypasses the links, so network faults do not affect it.
	ObserverListener
)

// Listeners lists every port that a cluster needs.
var Listeners = []Listener{ControllerListener, ReplicationListener, ClientListener, ContainerListener, ObserverListener}

// Name is the listener's name in the properties.
func (l Listener) Name() string {
	return [...]string{"CONTROLLER", "REPLICATION", "CLIENT", "CONTAINER", "OBSERVER"}[l-ControllerListener]
}

// Advertised returns the address that a node advertises to other nodes and to tools.
func (l Listener) Advertised(node int) string {
	return fmt.Sprintf("%s:%d", HostName(node), l)
}

// AdvertisedList joins the nodes' advertised addresses with commas.
func (l Listener) AdvertisedList(nodes []int) string {
	return joinEach(nodes, l.Advertised)
}

func joinEach(nodes []int, format func(int) string) string {
	items := make([]string, len(nodes))
	for i, node := range nodes {
		items[i] = format(node)
	}
	return strings.Join(items, ",")
}

// HostName is the name that a node advertises. Each JVM resolves it to a different link.
func HostName(node int) string { return fmt.Sprintf("n%d", node) }

// Client is the pseudo node id of all clients.
const Client = 0

// clientOctet is the source octet of client links; 0 is taken by the real listeners.
const clientOctet = 255

// Subnet is C in 127.C.0.0/16, the loopback range of one cluster.
type Subnet int

func (s Subnet) ip(source, destination int) string {
	return fmt.Sprintf("127.%d.%d.%d", s, source, destination)
}

// Real returns the address that a node itself listens on.
func (s Subnet) Real(node int, l Listener) string {
	return fmt.Sprintf("%s:%d", s.ip(0, node), l)
}

// Link returns the address of the proxy that connects a node, or Client, to another node's listener.
func (s Subnet) Link(from, to int, l Listener) string {
	if from == Client {
		from = clientOctet
	}
	return fmt.Sprintf("%s:%d", s.ip(from, to), l)
}

// Claim is an address that no node or link uses. Listening on it reserves the subnet.
func (s Subnet) Claim(l Listener) string {
	return fmt.Sprintf("%s:%d", s.ip(clientOctet, 254), l)
}

// Tool is the pseudo node id of all tools.
const Tool = MaxNodeID + 1

// ToolHost is an address on which a tool may listen.
func (s Subnet) ToolHost() string { return s.ip(0, Tool) }

// Hosts returns a hosts file that sends a node's connections through its own
// links. It covers every possible id, so that nodes can join later.
func (s Subnet) Hosts(source int) string {
	var out strings.Builder
	for node := 1; node <= MaxNodeID; node++ {
		fmt.Fprintf(&out, "%s %s\n", s.ip(source, node), HostName(node))
	}
	return out.String()
}

// DirectHosts returns a hosts file that bypasses the links.
func (s Subnet) DirectHosts() string { return s.Hosts(0) }

// The traffic classes.
const (
	ClientTraffic      = "client"
	ReplicationTraffic = "replication"
	ControllerTraffic  = "controller"
)

// Route describes one link: the nodes that it connects, and its listen and upstream addresses.
type Route struct {
	From, To         int
	Class            string
	Listen, Upstream string
}

// Routes returns one route for each ordered pair and listener that Kafka may use.
// A node reaches its own listeners over TCP too, so it is paired with itself.
func (s Subnet) Routes(t Topology) []Route {
	var routes []Route
	add := func(from, to int, class string, l Listener) {
		routes = append(routes, Route{from, to, class, s.Link(from, to, l), s.Real(to, l)})
	}
	for _, to := range t.Nodes {
		if to.Broker {
			add(Client, to.ID, ClientTraffic, ClientListener)
			add(Client, to.ID, ClientTraffic, ContainerListener)
		}
		for _, from := range t.Nodes {
			if to.Controller {
				add(from.ID, to.ID, ControllerTraffic, ControllerListener)
			}
			if to.Broker && from.Broker {
				add(from.ID, to.ID, ReplicationTraffic, ReplicationListener)
			}
		}
	}
	return routes
}
