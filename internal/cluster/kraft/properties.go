package kraft

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// Placement says where a node runs and how clients reach it.
type Placement struct {
	Subnet Subnet
	// Client is the tap's address for this broker.
	Client string
	// Container is the broker's address on the Docker network, if there is one.
	Container string
	// Dir is the node's folder, if that is not its JVM's working folder. It must hold no comma, which would split log.dirs.
	Dir string
}

// Properties returns a node's whole configuration.
func (t Topology) Properties(node Node, at Placement) map[string]string {
	properties := maps.Clone(smallFootprint)
	if !t.KafkaTimers {
		maps.Copy(properties, shortTimers)
	}
	maps.Copy(properties, t.internalTopicSettings())
	maps.Copy(properties, t.Settings)
	maps.Copy(properties, node.Settings)
	maps.Copy(properties, t.Secrets.Settings(ClientListener.Name(), ContainerListener.Name()))
	maps.Copy(properties, t.Wiring(node, at))
	return properties
}

// SessionTimeout is how long a controller waits for a broker's next heartbeat. It is 0 if the setting is no plain number.
func (t Topology) SessionTimeout(controller Node) time.Duration {
	milliseconds, _ := strconv.Atoi(cmp.Or(t.Properties(controller, Placement{})["broker.session.timeout.ms"], "9000"))
	return time.Duration(milliseconds) * time.Millisecond
}

func (t Topology) internalTopicSettings() map[string]string {
	replicas := min(len(t.Brokers()), 3)
	factor, minISR := strconv.Itoa(replicas), strconv.Itoa(max(replicas-1, 1))
	return map[string]string{
		"default.replication.factor":                       factor,
		"offsets.topic.replication.factor":                 factor,
		"transaction.state.log.replication.factor":         factor,
		"transaction.state.log.min.isr":                    minISR,
		"share.coordinator.state.topic.replication.factor": factor,
		"share.coordinator.state.topic.min.isr":            minISR,
	}
}

// Wiring returns the properties that a node needs to join this cluster: its id, roles, listeners, directories and quorum.
func (t Topology) Wiring(node Node, at Placement) map[string]string {
	var listeners, advertised, protocols []string
	listen := func(l Listener, address string) {
		listeners = append(listeners, l.Name()+"://"+at.Subnet.Real(node.ID, l))
		advertised = append(advertised, l.Name()+"://"+address)
	}
	if node.Broker {
		listen(ReplicationListener, ReplicationListener.Advertised(node.ID))
		listen(ObserverListener, ObserverListener.Advertised(node.ID))
		if at.Client != "" {
			listen(ClientListener, at.Client)
		}
		if at.Container != "" {
			listen(ContainerListener, at.Container)
		}
	}
	if node.Controller {
		listen(ControllerListener, ControllerListener.Advertised(node.ID))
	}
	for _, l := range Listeners {
		protocol := "PLAINTEXT"
		if l == ClientListener && at.Client != "" || l == ContainerListener && at.Container != "" {
			protocol = t.Secrets.Protocol()
		}
		protocols = append(protocols, l.Name()+":"+protocol)
	}

	wiring := map[string]string{
		"node.id":                        strconv.Itoa(node.ID),
		"process.roles":                  strings.Join(node.Roles(), ","),
		"listeners":                      strings.Join(listeners, ","),
		"advertised.listeners":           strings.Join(advertised, ","),
		"listener.security.protocol.map": strings.Join(protocols, ","),
		"controller.listener.names":      ControllerListener.Name(),
		"metadata.log.dir":               path.Join(at.Dir, MetadataDir),
		"log.dirs":                       path.Join(at.Dir, MetadataDir),
	}
	if node.Broker {
		wiring["inter.broker.listener.name"] = ReplicationListener.Name()
		dirs := t.DataDirs(node)
		for i, dir := range dirs {
			dirs[i] = path.Join(at.Dir, dir)
		}
		wiring["log.dirs"] = strings.Join(dirs, ",")
	}
	if node.Rack != "" {
		wiring["broker.rack"] = node.Rack
	}
	if t.Dynamic {
		wiring["controller.quorum.bootstrap.servers"] = ControllerListener.AdvertisedList(t.Controllers())
	} else {
		wiring["controller.quorum.voters"] = joinEach(t.Controllers(), voterAddress)
	}
	return wiring
}

func voterAddress(node int) string {
	return fmt.Sprintf("%d@%s", node, ControllerListener.Advertised(node))
}

// Encode returns a Java properties file, with every key and value escaped.
func Encode(properties map[string]string) []byte {
	var out []byte
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		out = fmt.Appendf(out, "%s=%s\n", escape(key, `\ =:#!`), escape(properties[key], `\ `))
	}
	return out
}

// escape writes ASCII only, because Kafka reads the file as ISO 8859-1.
func escape(text, special string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		switch r := rune(unit); {
		case r < ' ' || r > '~':
			fmt.Fprintf(&out, `\u%04x`, unit)
		case strings.ContainsRune(special, r):
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
