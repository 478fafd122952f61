package checks

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Group is the consumers of a topic that must process its records between them.
// The end of a load waits for exactly what the checks will ask of each.
type Group struct {
	// Consumer is the first member, with the flags of all. Client is empty if they have several ids.
	history.Consumer
	// Members is indexed by a consumer's number.
	Members []bool
	// Optional marks a reader with no group beside other readers of the same program. It may have been meant to stop.
	Optional bool
}

// Has reports whether a consumer is a member.
func (g Group) Has(consumer int) bool {
	return consumer > 0 && consumer < len(g.Members) && g.Members[consumer]
}

// Name is what verdicts and waits call the group.
func (g Group) Name() string {
	name := errmsg.Printable(g.Group)
	switch {
	case g.BuiltIn:
		return "group " + name + " (built in)"
	case g.NoGroup, g.Program, g.Late && !g.FromWire: // Those are labels.
		return name
	}
	return "group " + name
}

// Demand is what the group needs in order to read a partition.
func (g Group) Demand(t *history.Topic, partition int) Demand {
	if t.From != "" { // Its records come through a transform, which any outage of either topic can stall.
		return Demand{Topics: []string{t.Name, t.From}, Partition: AnyPartition, Produces: true, Consumes: true, Coordinators: true}
	}
	if len(t.Transactions) > 0 { // An open transaction blocks readers of all its partitions.
		return Demand{Topics: []string{t.Name}, Partition: AnyPartition, Produces: true, Consumes: true, Coordinators: true}
	}
	return Demand{Topics: []string{t.Name}, Partition: partition, Client: g.Client, Consumes: true, Coordinators: !g.NoGroup}
}

// Groups returns those of a topic, in the order in which they began.
func Groups(t *history.Topic) []Group {
	var groups []Group
	for i, c := range t.Consumers {
		at := slices.IndexFunc(groups, func(g Group) bool { return g.Group == c.Group })
		if at < 0 {
			at, groups = len(groups), append(groups, Group{Consumer: c, Members: make([]bool, len(t.Consumers)+1)})
		}
		g := &groups[at]
		g.Members[i+1], g.BuiltIn, g.FromWire, g.Ambiguous = true, g.BuiltIn && c.BuiltIn, g.FromWire || c.FromWire, g.Ambiguous || c.Ambiguous
		if g.Client != c.Client {
			g.Client = ""
		}
	}
	kept := slices.DeleteFunc(slices.Clone(groups), func(g Group) bool { return g.Program })
	for _, g := range groups {
		if whole, needed := wholeProgram(t, g); needed {
			kept = append(kept, whole)
		}
	}
	for i, g := range kept {
		kept[i].Optional = g.NoGroup && slices.ContainsFunc(kept, func(other Group) bool { return other.FromWire && !other.Program && other.Group != g.Group })
	}
	return kept
}

// wholeProgram gives a program's entry all its readers as members. That is not needed if one of them is in a group.
func wholeProgram(t *history.Topic, g Group) (_ Group, needed bool) {
	if !g.Program {
		return g, false
	}
	readers := wire.Filter{Client: g.Client}
	for i, c := range t.Consumers {
		if c.FromWire && !c.Program && readers.MatchesClient(c.Client) {
			if g.Members[i+1] = true; !c.NoGroup {
				return g, false
			}
		}
	}
	g.Client = ""
	return g, true
}

// catchUp is how far behind a consumer may be when it is stopped together with its producer.
const catchUp = 5 * time.Second

// Coverage is how much of a topic's final read a group has processed.
type Coverage struct {
	// Processed is indexed by id.
	Processed []bool
	// Owed counts the records that it must process, Before those ahead of where it chose to start, and After those that it had no time for.
	Owed, Before, After int
	// Missed are indexes into the log's entries.
	Missed []int
	// Last is, by partition, the highest offset of a processed record.
	Last map[int]int64
}

// Passed reports whether the group has processed a later record of a partition.
func (c Coverage) Passed(at history.Position) bool { return at.Offset < c.Last[at.Partition] }

// Coverage compares the group's deliveries with the log. Ids go up to ids, and counts selects those that matter.
func (g Group) Coverage(t *history.Topic, ids int, counts func(id int) bool) Coverage {
	c := Coverage{Processed: make([]bool, ids+1), Last: map[int]int64{}}
	valid := func(id int) bool { return id > 0 && id <= ids }
	var latest time.Duration
	for i := range t.Deliveries {
		if d := &t.Deliveries[i]; g.Has(d.Consumer) && valid(d.ID) {
			c.Processed[d.ID], latest = true, d.At
		}
	}
	// A reader that is restarted under a new client id has not stopped, and its successor owes the rest.
	replaced := g.NoGroup && slices.ContainsFunc(t.Consumers, func(next history.Consumer) bool {
		return next.NoGroup && next.Group != g.Group && next.Begin > latest
	})
	processed := func(e history.Entry) bool { return valid(e.ID) && c.Processed[e.ID] }
	for from, entries := 0, t.Log.Entries; from < len(entries); {
		partition := entries[from].Position.Partition
		end := from + sort.Search(len(entries)-from, func(i int) bool { return entries[from+i].Position.Partition != partition })
		// first and last are the indexes of the partition's first and last processed records.
		first, last := from+slices.IndexFunc(entries[from:end], processed), end-1
		begun := first >= from
		for last >= from && !processed(entries[last]) {
			last--
		}
		if begun {
			c.Last[partition] = entries[last].Position.Offset
		}
		for i := from; i < end; i++ {
			switch e := &entries[i]; {
			case !valid(e.ID) || !counts(e.ID) || e.Aborted, g.NoGroup && !begun, replaced && i > last:
			case g.Late && i < first:
				c.Before++
			case g.Stopped > 0 && i > last && e.ID <= len(t.Sends) && cmp.Or(t.Sends[e.ID-1].End, g.Stopped) > g.Stopped-catchUp:
				c.After++
			default:
				if c.Owed++; !c.Processed[e.ID] {
					c.Missed = append(c.Missed, i)
				}
			}
		}
		from = end
	}
	return c
}
