package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// span is a time in which something stayed the same.
type span struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
	Text string  `json:"text"`
	// Tone is the class of its bar, and Strip that of a line under the bar.
	Tone  string `json:"tone"`
	Strip string `json:"strip,omitzero"`
}

// stretch is a span on the history's clock, with the number of its lane.
type stretch struct {
	span
	lane       int
	begin, end time.Duration
}

// leaderTones is the number of colours that page.css has for leaders.
const leaderTones = 6

// within cuts stretches to the axis, drops those outside it, and keeps those near the focus if not all fit. An end of 0 is open.
func (d *drawing) within(stretches []stretch, what string) []stretch {
	const overhead = 90
	stretches = slices.DeleteFunc(stretches, func(s stretch) bool { return s.begin > d.end || s.end != 0 && s.end <= d.begin })
	for i := range stretches {
		s := &stretches[i]
		s.begin, s.end = max(s.begin, d.begin), min(cmp.Or(s.end, d.end), d.end)
		s.From, s.To, s.Text = d.seconds(s.begin), d.seconds(s.end), clip(errmsg.Printable(s.Text), 2*labelBytes)
	}
	var kept []stretch
	budget := spanBytes
	for _, i := range nearestFirst(len(stretches), func(i int) time.Duration { return d.focus.distance(stretches[i].begin, stretches[i].end) }) {
		if budget -= overhead + cost(stretches[i].Text); budget < 0 {
			break
		}
		kept = append(kept, stretches[i])
	}
	d.thinned.some(len(kept), len(stretches), what+" are shown: those nearest to marks and faults.")
	slices.SortStableFunc(kept, func(a, b stretch) int { return cmp.Compare(a.begin, b.begin) })
	return kept
}

// stack puts each stretch in the first lane that is free by then. The last lane takes what is left.
func stack(name string, stretches []stretch) (lanes []lane) {
	for _, s := range stretches {
		free := slices.IndexFunc(lanes, func(l lane) bool { return l.Spans[len(l.Spans)-1].To <= s.From })
		if free < 0 {
			if len(lanes) < maxRows {
				lanes = append(lanes, lane{Label: name})
			}
			free = len(lanes) - 1
		}
		lanes[free].Spans = append(lanes[free].Spans, s.span)
	}
	return lanes
}

func deal(lanes []lane, stretches []stretch) []lane {
	for _, s := range stretches {
		lanes[s.lane].Spans = append(lanes[s.lane].Spans, s.span)
	}
	return lanes
}

// succession appends a lane's states, each of which lasts until the next.
func succession(stretches []stretch, number int, changes []history.Change, word func(history.Change) span) []stretch {
	for i, change := range changes {
		s := stretch{span: word(change), lane: number, begin: change.At}
		if i+1 < len(changes) {
			s.end = changes[i+1].At
		}
		stretches = append(stretches, s)
	}
	return stretches
}

func (d *drawing) faults() []lane {
	var stretches []stretch
	for _, fault := range d.History.Faults {
		text := fault.Spelling
		if len(fault.Nodes) > 0 {
			text += " (" + errmsg.Nodes(fault.Nodes) + ")"
		}
		if fault.MetNoTraffic {
			text += ", which no traffic met"
		}
		stretches = append(stretches, stretch{span: span{Text: text, Tone: "fault"}, begin: fault.Begin, end: fault.End})
	}
	return stack("fault", d.within(stretches, "faults"))
}

func (d *drawing) outages() []lane {
	var stretches []stretch
	inUse := d.topicsInUse()
	for _, outage := range d.History.Outages {
		text := outage.Reason
		switch {
		case outage.Topic == "":
			text = "coordinators: " + text
		case !inUse(outage.Topic):
			continue
		case !strings.Contains(text, outage.Topic):
			text = outage.Topic + ": " + text
		}
		stretches = append(stretches, stretch{span: span{Text: text, Tone: "outage"}, begin: outage.Begin, end: outage.End})
	}
	return stack("could not serve", d.within(stretches, "times in which the cluster could not serve"))
}

// topicsInUse tells a load's topics from those that earlier tests left on a shared cluster.
func (d *drawing) topicsInUse() func(string) bool {
	return func(name string) bool {
		_, used := d.History.Topic(name)
		return used || len(d.History.Topics) == 0
	}
}

func (d *drawing) nodes() []lane {
	changes := map[int][]history.Change{}
	for _, change := range d.History.Changes {
		if change.Node != nil {
			changes[change.Node.ID] = append(changes[change.Node.ID], change)
		}
	}
	ids := foremost(slices.Sorted(maps.Keys(changes)), maxLanes,
		func(id int) bool { return d.accuses(fmt.Sprintf("node %d", id)) }, func(id int) int { return len(changes[id]) })
	d.thinned.some(len(ids), len(changes), "nodes have a lane: those that a verdict names, or that changed most.")
	var lanes []lane
	var stretches []stretch
	for i, id := range ids {
		lanes = append(lanes, lane{Label: label(fmt.Sprintf("node %d %s", id, strings.Replace(changes[id][0].Node.Roles, "broker,controller", "combined", 1)))})
		stretches = succession(stretches, i, changes[id], nodeSpan)
	}
	return deal(lanes, d.within(stretches, "states of nodes"))
}

func nodeSpan(change history.Change) span {
	node, s := change.Node, span{Tone: "up"}
	switch {
	case node.Status == "paused" || node.Status == "down":
		s.Tone = node.Status
	case node.Fenced:
		s.Tone = "fenced"
	}
	if s.Text = s.Tone; node.Fenced && s.Tone != "fenced" {
		s.Text += ", fenced"
	}
	if node.Active {
		s.Text, s.Strip = s.Text+", active controller", "controller"
	}
	return s
}

type partitionName struct {
	topic  string
	number int
}

func (p partitionName) String() string { return fmt.Sprintf("%s/%d", p.topic, p.number) }

func (d *drawing) partitions() []lane {
	// upheaval weighs a change of leader above any number of changes to the ISR.
	changes, upheaval, inUse := map[partitionName][]history.Change{}, map[partitionName]int{}, d.topicsInUse()
	for _, change := range d.History.Changes {
		if p := change.Partition; p != nil && inUse(p.Topic) {
			name := partitionName{p.Topic, p.Number}
			if before := changes[name]; len(before) > 0 && change.At >= d.begin {
				if upheaval[name]++; before[len(before)-1].Partition.Leader != p.Leader {
					upheaval[name] += 1000
				}
			}
			changes[name] = append(changes[name], change)
		}
	}
	names := slices.SortedFunc(maps.Keys(changes), func(a, b partitionName) int { return cmp.Or(cmp.Compare(a.topic, b.topic), a.number-b.number) })
	names = foremost(names, maxLanes, func(p partitionName) bool { return d.accuses(p.String()) }, func(p partitionName) int { return upheaval[p] })
	d.thinned.some(len(names), len(changes), "partitions have a lane: those that a verdict names, or that changed most.")
	var lanes []lane
	var stretches []stretch
	for i, name := range names {
		lanes = append(lanes, lane{Label: fmt.Sprintf("%s/%d", label(name.topic), name.number)})
		stretches = succession(stretches, i, changes[name], partitionSpan)
	}
	return deal(lanes, d.within(stretches, "states of partitions"))
}

func partitionSpan(change history.Change) span {
	p, s := change.Partition, span{Text: "no leader", Tone: "leaderless"}
	if p.Leader >= 0 {
		s = span{Text: fmt.Sprintf("leader %d", p.Leader), Tone: fmt.Sprintf("leader-%d", p.Leader%leaderTones)}
	}
	if s.Text += ", ISR " + errmsg.Numbers(p.ISR); len(p.ISR) < len(p.Replicas) {
		s.Strip = "short"
	}
	return s
}
