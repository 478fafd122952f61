package apiclient

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/runtime/agent"
)

// The methods whose types belong to package harness.
const (
	// Config needs no lease, if the cluster is running.
	Config = "config"
	State  = "state"
)

// The methods. Take, Watch and Dial keep their connections.
const (
	// Take is answered with notices until one has the grant, and then with an error if the cluster ends. Any message ends the lease.
	Take Method[Holder, Notice] = "take"
	// Watch is followed by Traffic, and the watcher answers each that is Awaited with true. False ends the watch.
	Watch Method[Interest, None] = "watch"
	// Dial is followed by the node's own bytes.
	Dial Method[probe.Address, None] = "dial"

	OwnTopic    Method[string, None]              = "own-topic"
	Note        Method[string, None]              = "note"
	Recorded    Method[Counts, Timeline]          = "recorded"
	Describe    Method[None, Shape]               = "describe"
	Impediments Method[None, control.Impediments] = "impediments"
	AwaitUsable Method[None, None]                = "await-usable"
	Log         Method[int, string]               = "log"
	Logs        Method[None, map[int]string]      = "logs"
	LogSince    Method[LogPosition, LogPart]      = "log-since"
	Inspect     Method[int, agent.Process]        = "inspect"
	Trace       Method[time.Duration, wire.Trace] = "trace"
	MakeDynamic Method[None, None]                = "make-dynamic"

	// StartJob gives a job the number that the next three take. The job ends with the lease.
	StartJob    Method[control.Job, int]         = "start-job"
	JobProgress Method[int, control.JobProgress] = "job-progress"
	WaitJob     Method[int, control.Outcome]     = "wait-job"
	StopJob     Method[int, None]                = "stop-job"

	// Inject takes a spelling. The others take the number that it gave the fault.
	Inject       Method[string, FaultStatus] = "inject"
	Status       Method[int, FaultStatus]    = "fault-status"
	AwaitHits    Method[Hits, None]          = "await-hits"
	Heal         Method[int, FaultStatus]    = "heal"
	CheckTraffic Method[int, None]           = "check-traffic"
)

// Holder asks for a lease.
type Holder struct {
	Name    string
	Process int
	// Instance tells processes apart that have one id, as those in containers do.
	Instance string
	Join     bool
}

// Notice is what a lease waits for, or its grant.
type Notice struct {
	Text  string
	Grant *Grant
}

// Grant is a lease, and what never changes of its cluster.
type Grant struct {
	Lease int
	// Suffix ends the names of the topics and groups that are the lease's own.
	Suffix  string
	ID      kraft.UUID
	Subnet  kraft.Subnet
	Timeout time.Duration
	// Clock is what the cluster's clock read at the time At.
	Clock time.Duration
	At    time.Time
	Shape Shape
}

// Shape is a cluster's members, and the ways to them.
type Shape struct {
	Topology         kraft.Topology
	Nodes            []control.NodeInfo
	Bootstrap        []string
	Network          string
	NetworkBootstrap []string
}

// Counts say how much of a Timeline is known.
type Counts struct{ Events, Changes int }

// Timeline is what was recorded during a lease.
type Timeline struct {
	Faults  []history.Fault
	Events  []history.Event
	Changes []history.Change
}

// LogPosition is a place in a node's log.
type LogPosition struct{ Node, Position int }

// LogPart is a log from some position, and the position after it.
type LogPart struct {
	Text string
	Next int
}

// FaultStatus is what a fault has done so far.
type FaultStatus struct {
	Number  int
	Text    string
	Nodes   []int
	InForce bool
	Hits    int
}

// Hits asks for so many of a fault.
type Hits struct{ Fault, Count int }

// Interest says which functions a tap.Watcher has.
type Interest struct {
	Topic                              string
	Settled, Closed, Produced, Fetched bool
}

// Traffic is one call of a tap.Watcher, whose pointer that is set tells the function.
type Traffic struct {
	Settled, Produced, Fetched *wire.Exchange
	Closed                     *wire.Connection
	Partition                  wire.Partition
	Records                    []Record
	// Awaited holds the client's connection up until the watcher has answered.
	Awaited bool
}

// Record is what a watcher needs of a kgo.Record.
type Record struct {
	Key, Value []byte
	Headers    []kgo.RecordHeader
	Partition  int32
	Offset     int64
}
