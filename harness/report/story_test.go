package report_test

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/report"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

const ms = time.Millisecond

// loadStart is when the load of each story begins, on the cluster's clock.
const loadStart = 3 * time.Second

var clockStart = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func at(milliseconds int) time.Duration { return loadStart + time.Duration(milliseconds)*ms }

func logLine(when time.Duration, text string) string {
	return clockStart.Add(when).Format("[2006-01-02 15:04:05,000] ") + text + "\n"
}

func produce(when time.Duration, broker int, outcome wire.Partition) wire.Exchange {
	return wire.Exchange{
		Client: "billing", Broker: broker, API: wire.Produce, Version: 13, Acks: 1, Sent: when - 2*ms, Ended: when, Fate: wire.Answered,
		Partitions: []wire.Partition{outcome},
	}
}

// leaderCrash is eight seconds of 412 acknowledged sends, of which the killed leader took three with it.
func leaderCrash() history.History {
	const name = "orders-7f3a"
	node := func(when time.Duration, state history.NodeState) history.Change {
		state.Roles = "broker,controller"
		return history.Change{At: when, Node: &state}
	}
	led := func(when time.Duration, leader int, isr ...int) history.Change {
		return history.Change{At: when, Partition: &history.PartitionState{Topic: name, Leader: leader, Replicas: []int{1, 2, 3}, ISR: isr}}
	}
	h := history.History{
		Start: loadStart, End: at(8000),
		Faults:  []history.Fault{{Spelling: "kill leader:orders-7f3a/0", Nodes: []int{2}, Begin: at(2110), End: at(5870)}},
		Outages: []history.Outage{{Topic: name, Begin: at(2110), End: at(4420), Reason: "orders-7f3a/0 has no leader"}},
		Events: []history.Event{
			{At: time.Second, Text: "cluster ready"},
			{At: at(0), Text: "load started; orders-7f3a/0 led by node 2, in sync: 1 2 3"},
			{At: at(2110), Text: "kill leader:orders-7f3a/0 (node 2)"},
			{At: at(4420), Text: "orders-7f3a/0 led by node 3, in sync: 1 3"},
			{At: at(5870), Text: "healed: kill leader:orders-7f3a/0 (node 2)"},
		},
		Changes: []history.Change{
			node(time.Second, history.NodeState{ID: 1, Status: "running", Active: true}),
			node(time.Second, history.NodeState{ID: 2, Status: "running"}),
			node(time.Second, history.NodeState{ID: 3, Status: "running"}),
			led(2*time.Second, 2, 1, 2, 3),
			node(at(2200), history.NodeState{ID: 2, Status: "down"}),
			led(at(4420), 3, 1, 3),
			node(at(5870), history.NodeState{ID: 2, Status: "running", Fenced: true}),
			node(at(7000), history.NodeState{ID: 3, Status: "paused"}),
		},
		Evidence: "artifacts/TestOrdersSurviveLeaderCrash/20260131T120000",
		Rerun:    "KRAFTCHAOS_SEED=8841 go test -run '^TestOrdersSurviveLeaderCrash$' .",
	}
	topic := history.Topic{Name: name, Log: history.Log{Complete: true}}
	for id := 1; id <= 417; id++ {
		send, broker, logged := history.Send{ID: id, Outcome: history.Acknowledged, End: at(20 * id)}, 2, true
		switch {
		case id > 108:
			send.End, broker = at(4500+10*(id-109)), 3
		case id > 103:
			send.End, send.Outcome, send.Error, logged = at(2200+400*(id-104)), history.Unknown, "context deadline exceeded", id > 106
		case id > 100:
			send.End, logged = at(2104+(id-101)*5/2), false
		}
		send.Begin = send.End - 2*ms
		offset := int64(len(topic.Log.Entries))
		if topic.Sends = append(topic.Sends, send); logged {
			topic.Log.Entries = append(topic.Log.Entries, history.Entry{ID: id, Position: history.Position{Offset: offset}})
		}
		if send.Outcome == history.Acknowledged {
			h.Wire.Exchanges = append(h.Wire.Exchanges, produce(send.End, broker, wire.Partition{Topic: name, Offset: offset, Records: 1}))
		}
	}
	h.Topics = []history.Topic{topic}
	h.Wire.Exchanges = append(h.Wire.Exchanges,
		produce(at(2150), 2, wire.Partition{Topic: name, Offset: -1, Error: wire.NotLeaderOrFollower}),
		wire.Exchange{
			Client: "billing", Broker: 1, API: wire.Metadata, Version: 13, Sent: at(4440), Ended: at(4450), Fate: wire.Answered,
			Partitions: []wire.Partition{{Topic: name, Offset: -1, Leader: 3}},
		})
	slices.SortFunc(h.Wire.Exchanges, func(a, b wire.Exchange) int { return cmp.Compare(a.Sent, b.Sent) })
	return h
}

func runOf(h history.History, checks ...check.Check) report.Run {
	return report.Run{
		Name: "TestOrdersSurviveLeaderCrash", History: h, Verdicts: check.Run(h, checks...), Started: clockStart,
		Facts: []check.Detail{{Label: "seed", Text: "8841"}},
	}
}

// longRun sends a record in a request of its own every 100µs, and loses the one in the middle.
func longRun(records int) report.Run {
	h := leaderCrash()
	topic := &h.Topics[0]
	topic.Sends, topic.Log.Entries, h.Wire.Exchanges = nil, nil, nil
	topic.Consumers = []history.Consumer{{Group: "billing"}}
	for id := 1; id <= records; id++ {
		h.End = at(10) + time.Duration(id)*100*time.Microsecond
		topic.Sends = append(topic.Sends, history.Send{ID: id, Begin: h.End - 2*ms, End: h.End, Outcome: history.Acknowledged})
		h.Wire.Exchanges = append(h.Wire.Exchanges, produce(h.End, 2, wire.Partition{Topic: topic.Name, Offset: int64(id), Records: 1}))
		if id != records/2 {
			topic.Log.Entries = append(topic.Log.Entries, history.Entry{ID: id, Position: history.Position{Offset: int64(id)}})
			topic.Deliveries = append(topic.Deliveries, history.Delivery{ID: id, Consumer: 1, At: h.End})
		}
	}
	run := runOf(h, check.NoLoss)
	var log strings.Builder
	for when := h.Start; when < h.End; when += 2 * ms {
		log.WriteString(logLine(when, "INFO [UnifiedLog partition=orders-7f3a-0] Rolled new log segment (kafka.log.UnifiedLog)"))
	}
	run.Logs = map[int]string{1: log.String(), 2: log.String()}
	return run
}

// crowded has so many of everything, and puts a text wherever a user's can go.
func crowded(text string, many int) report.Run {
	h := history.History{Start: loadStart, End: at(10 * many), Rerun: text}
	topic := history.Topic{Name: text}
	run := report.Run{Name: text, Failure: text + "\n" + text, CutOff: text, Output: strings.Repeat(text, many), Started: clockStart}
	var log strings.Builder
	for i := range many {
		when := at(10 * i)
		topic.Sends = append(topic.Sends,
			history.Send{ID: 2*i + 1, Begin: loadStart, End: when + ms, Outcome: history.Acknowledged},
			history.Send{ID: 2*i + 2, Begin: when, End: when + ms, Error: text})
		topic.Deliveries = append(topic.Deliveries, history.Delivery{ID: 2*i + 1, At: when})
		h.Faults = append(h.Faults, history.Fault{Spelling: text, Begin: when, End: when + 50*ms})
		h.Outages = append(h.Outages, history.Outage{Topic: text, Begin: when, End: when + 50*ms, Reason: text})
		h.Changes = append(h.Changes,
			history.Change{At: when, Node: &history.NodeState{ID: i % 40, Roles: text, Status: "down"}},
			history.Change{At: when, Partition: &history.PartitionState{Topic: text, Number: i % 500, Leader: i % 3}})
		client := strconv.Itoa(i%(i%3*200+20)) + text
		h.Wire.Exchanges = append(h.Wire.Exchanges,
			wire.Exchange{Client: client, API: wire.Metadata, Sent: when, Ended: when, Fate: wire.Answered, Group: text},
			wire.Exchange{Client: client, API: wire.Metadata, Sent: when, Ended: when, Fate: wire.Lost, Note: text},
			wire.Exchange{Client: client, API: wire.Fetch, Sent: when, Ended: when, Fate: wire.Answered, Partitions: []wire.Partition{{Topic: text, Error: wire.Code(1 + i%30), Leader: 1}}})
		h.Wire.Connections = append(h.Wire.Connections, wire.Connection{Client: client, Closed: when, Ending: wire.Reset, Note: text})
		log.WriteString(logLine(when, "ERROR "+text))
		if h.Events = append(h.Events, history.Event{At: when, Text: text}); i < 200 {
			run.Facts = append(run.Facts, check.Detail{Label: text, Text: text})
			var unseen []string
			for n := range 7 {
				unseen = append(unseen, strconv.Itoa(7*i+n)+text)
			}
			run.Verdicts = append(run.Verdicts, check.Verdict{Name: text, Promise: text, Finding: check.Finding{
				Status: check.Broken, Summary: text, Hint: text, Details: run.Facts, Marks: h.Events[i:], Unseen: unseen,
			}})
		}
	}
	run.Verdicts[0].Details = run.Facts
	h.Topics = []history.Topic{topic}
	run.History, run.Logs = h, map[int]string{1: log.String()}
	return run
}
