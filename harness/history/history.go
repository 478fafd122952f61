// Package history records sends, faults and changes of a cluster on one clock.
// A [History] is plain data, which the checks judge without a cluster.
package history

import "time"

// History is what happened to one load on one topic. Every time in it is an
// offset from the start of the cluster's [Recorder].
type History struct {
	Topic string
	// Start is when the load began.
	Start time.Duration
	// Sends are in the order in which they began.
	Sends  []Send
	Faults []Fault
	Events []Event
	// Log is what the topic held after the load.
	Log Log
}

// Outcome is what the application was told about a send.
type Outcome int

// The outcomes.
const (
	// Unknown is an error that does not rule out a write, or no answer at all.
	Unknown Outcome = iota
	// Acknowledged promises that the record was written.
	Acknowledged
	// Rejected promises that it was not.
	Rejected
)

func (o Outcome) String() string {
	switch o {
	case Acknowledged:
		return "acknowledged"
	case Rejected:
		return "rejected"
	default:
		return "unknown"
	}
}

// Send is one call of the application's producer.
type Send struct {
	// ID numbers the load's records from 1.
	ID         int
	Begin, End time.Duration
	Outcome    Outcome
	// Error is empty for an acknowledged send.
	Error string
}

// Fault is one injected fault.
type Fault struct {
	Spelling string
	// Nodes are what its target resolved to.
	Nodes []int
	// Begin is when the injection began.
	Begin time.Duration
	// End is when the fault was healed, or had run its course. It is 0 while the fault is in force.
	End time.Duration
	// MetNoTraffic marks a network fault that no byte ran into.
	MetNoTraffic bool
}

// Event is a line of the timeline.
type Event struct {
	At   time.Duration
	Text string
}

// Log is the result of reading a topic to its end.
type Log struct {
	// Entries are the load's own records.
	Entries []Entry
	// Foreign counts the other records.
	Foreign int
	// Complete is whether every record that the topic still should hold was read.
	Complete bool
	// Obstacle says why the log is not complete.
	Obstacle string
}

// Entry is where one of the load's records was found.
type Entry struct {
	ID        int
	Partition int
	Offset    int64
}

// Count returns how many sends had an outcome.
func (h History) Count(outcome Outcome) int {
	count := 0
	for _, send := range h.Sends {
		if send.Outcome == outcome {
			count++
		}
	}
	return count
}
