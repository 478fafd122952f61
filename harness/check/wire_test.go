package check_test

import (
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
)

// script writes a trace, in which each exchange takes a millisecond.
type script struct {
	history.History
}

func (s *script) wait(d time.Duration) *script {
	s.End += d
	return s
}

func (s *script) add(client string, api wire.API, broker int, fate wire.Fate, p wire.Partition) *script {
	p.Topic = "orders"
	s.Wire.Exchanges = append(s.Wire.Exchanges, wire.Exchange{
		Client: client, API: api, Broker: broker, Sent: s.End + step, Ended: s.End + 2*step, Fate: fate, Partitions: []wire.Partition{p},
	})
	return s.wait(2 * step)
}

func (s *script) served(broker int) *script {
	return s.add("app", wire.Produce, broker, wire.Answered, wire.Partition{})
}
func (s *script) lost(broker int) *script {
	return s.add("app", wire.Produce, broker, wire.Lost, wire.Partition{})
}

func (s *script) refused(broker, hint int) *script {
	return s.add("app", wire.Produce, broker, wire.Answered, wire.Partition{Error: wire.NotLeaderOrFollower, Leader: hint})
}

func (s *script) told(leader int) *script {
	return s.add("app", wire.Metadata, 3, wire.Answered, wire.Partition{Leader: leader})
}

func (s *script) reset(broker, answered int) *script {
	s.wait(step)
	s.Wire.Connections = append(s.Wire.Connections, wire.Connection{Client: "app", Broker: broker, Opened: s.End, Closed: s.End, Ending: wire.Reset, Answered: answered})
	return s
}

func (s *script) outage(length time.Duration) *script {
	s.Outages = append(s.Outages, history.Outage{Topic: "orders", Begin: s.End, End: s.End + length, Reason: "no leader"})
	return s.wait(length)
}

func (s *script) forgotten() *script {
	s.Wire.Forgotten = s.End
	return s
}

func (s *script) ledBy(leader int) *script {
	s.Changes = append(s.Changes, history.Change{Partition: &history.PartitionState{Topic: "orders", Leader: leader}})
	return s
}

func (s *script) joined(client string, generation int) *script {
	s.Wire.Exchanges = append(s.Wire.Exchanges, wire.Exchange{
		Client: client, API: wire.JoinGroup, Broker: 3, Sent: s.End + step, Ended: s.End + 2*step, Fate: wire.Answered, Group: "billing", Generation: generation,
	})
	return s.wait(2 * step)
}

func (s *script) fault() *script {
	s.Faults = append(s.Faults, history.Fault{Spelling: "kill node:1", Begin: s.wait(step).End})
	return s
}

func begun() *script { return new(script).told(1).served(1) }

func TestWireChecks(t *testing.T) {
	fetch := func(s *script, client string, broker int, code wire.Code) *script {
		return s.add(client, wire.Fetch, broker, wire.Answered, wire.Partition{Error: code})
	}
	refreshing := func(s *script, client string) *script {
		s = fetch(fetch(s, client, 1, 0), client, 1, wire.NotLeaderOrFollower)
		return fetch(s.add(client, wire.Metadata, 3, wire.Answered, wire.Partition{Leader: 2}), client, 2, 0)
	}
	for _, c := range []struct {
		check   string
		script  *script
		status  check.Status
		summary string
	}{
		{"refresh-and-retry", begun().served(1), check.Inconclusive, "no client met a stale leader"},
		{"refresh-and-retry", begun().lost(1).served(1), check.Inconclusive, "no client met a stale leader"},
		{"refresh-and-retry by=metadata", begun().refused(1, 0).told(2).served(2), check.Held, "node 2 from Metadata"},
		{"refresh-and-retry by=metadata", begun().lost(1).told(1).told(2).refused(2, 0).told(2).served(2), check.Held, ""},
		{"refresh-and-retry by=metadata", begun().refused(1, 2).told(2).served(2), check.Held, ""},
		{"refresh-and-retry by=metadata", begun().refused(1, 2).served(2).told(2), check.Broken, "but not from Metadata"},
		{"refresh-and-retry by=hint", begun().refused(1, 2).served(2), check.Held, "from the error's hint"},
		{"refresh-and-retry by=hint", begun().refused(1, 2).refused(2, 0).told(2).served(2), check.Held, ""},
		{"refresh-and-retry by=hint", begun().refused(1, 2).told(2).served(2), check.Inconclusive, "had both"},
		{"refresh-and-retry by=hint", begun().reset(1, 5).told(2).served(2), check.Broken, "but not from the error's hint"},
		{"refresh-and-retry", begun().refused(1, 0).served(2), check.Broken, "without asking"},
		{"refresh-and-retry", begun().refused(1, 0).served(1), check.Broken, "without asking"},
		{"refresh-and-retry", begun().refused(1, 0).forgotten().served(2), check.Inconclusive, "has dropped"},
		{"refresh-and-retry within=1s", begun().refused(1, 2).wait(time.Second).served(2), check.Broken, "served after 1.002s"},
		{"refresh-and-retry within=1s", begun().lost(1).outage(time.Second).told(2).served(2), check.Inconclusive, "could not serve"},
		{"refresh-and-retry within=1s", begun().reset(1, 5).wait(time.Hour).told(2).served(2), check.Held, ""},
		{"refresh-and-retry within=1s", begun().reset(1, 5).reset(1, 0).wait(time.Hour).told(2).served(2), check.Broken, "after 1h"},
		{"refresh-and-retry within=1s", begun().refused(1, 2), check.Inconclusive, "the run ended before"},
		{"refresh-and-retry within=1s", begun().refused(1, 2).wait(time.Minute), check.Broken, "not served again"},
		{"refresh-and-retry within=1s", begun().lost(1).ledBy(2).wait(time.Minute), check.Inconclusive, "no client met"},
		{"refresh-and-retry within=1s", begun().lost(1).ledBy(2).wait(time.Minute).lost(1), check.Broken, "not served again"},
		{"refresh-and-retry within=1s", fetch(fetch(new(script).joined("a", 1).joined("b", 1), "a", 1, wire.FencedLeaderEpoch), "b", 2, 0).wait(time.Minute), check.Inconclusive, "no client met"},
		{"refresh-and-retry within=1s", fetch(fetch(new(script).joined("a", 1), "a", 1, wire.FencedLeaderEpoch), "b", 2, 0).wait(time.Minute), check.Broken, "^a .* not served again"},
		{"refresh-and-retry", refreshing(new(script), "kraftchaos-consumer-1"), check.Held, "kraftchaos-consumer-1"},
		{"refresh-and-retry", refreshing(begun(), "kraftchaos-consumer-1"), check.Inconclusive, "apart from built-in ones.* app uses"},
		{"refresh-and-retry", refreshing(begun().refused(1, 2), "other"), check.Inconclusive, "^app .* the run ended before"},
		{"refresh-and-retry within=1s", begun().reset(1, 5).reset(1, 0).ledBy(2).told(2).wait(time.Minute).told(2), check.Inconclusive, "no client met"},
		{"rebalances max=0", begun(), check.Inconclusive, "no such group"},
		{"rebalances max=1", begun().joined("a", 1).joined("a", 2).joined("b", 2), check.Held, "group billing rebalanced 1 times"},
		{"rebalances max=1", begun().joined("a", 1).joined("a", 2).joined("b", 3), check.Broken, "group billing rebalanced 2 times"},
		{"rebalances max=1", begun().joined("a", 1).joined("b", 2).fault().joined("b", 3), check.Held, "1 times"},
		{"rebalances group=audit max=1", begun().joined("a", 1), check.Inconclusive, "no such group"},
		{"rebalances max=1", begun().joined("a", 1).forgotten(), check.Inconclusive, "has dropped"},
		{"reconnects max=1", begun().reset(1, 5).reset(1, 0).reset(1, 0).reset(2, 5).reset(1, 5), check.Held, "app reconnected 1 times"},
		{"reconnects max=1", begun().reset(1, 5).reset(1, 5).reset(1, 5), check.Broken, "app reconnected 2 times"},
		{"reconnects client=other max=1", begun().reset(1, 5), check.Inconclusive, "shows nothing"},
		{"refresh-and-retry client=other", begun().refused(1, 0).served(2), check.Inconclusive, "no client met"},

		{"backs-off 1s", begun().lost(1).wait(time.Second).lost(1).wait(time.Second).lost(1).served(1), check.Held, "3 retries"},
		{"backs-off 1s", begun().lost(1).wait(time.Second).lost(1).lost(1).served(1), check.Broken, "paused for 1ms"},
		{"backs-off 1s", begun().lost(1).served(1).served(1).served(1), check.Inconclusive, "no request was retried"},
		{"metadata-rate 2", begun().told(1).wait(time.Second).told(1).told(1), check.Held, "sent 2"},
		{"metadata-rate 2", begun().wait(time.Second).told(1).wait(900 * step).told(1).told(1), check.Broken, "sent 3"},
		{"refreshes-within 1s", begun().wait(900 * step).told(1).wait(900 * step).served(1), check.Held, ""},
		{"refreshes-within 1s", begun().wait(time.Second).served(1), check.Broken, "without asking"},
		{"refreshes-within 1s", begun().wait(time.Hour), check.Inconclusive, "seen for only"},
		{"rebootstraps", begun(), check.Inconclusive, "never lost a broker"},
		{"rebootstraps", begun().reset(1, 0).told(1), check.Inconclusive, "give it longer"},
		{"rebootstraps within=1s", begun().reset(1, 0).told(1).wait(time.Minute), check.Broken, "asked no bootstrap address"},
		{"saw-error code=6", begun().refused(1, 0), check.Held, ""},
		{"saw-error code=74", begun().refused(1, 0), check.Broken, ""},
		{"saw-error code=74", begun().forgotten(), check.Inconclusive, ""},
		{"never-saw-error", begun().refused(1, 0), check.Broken, "1 of 3"},
		{"never-saw-error partition=orders/1", begun().refused(1, 0), check.Inconclusive, "shows nothing"},
		{"never-saw-error", begun().forgotten(), check.Inconclusive, ""},
		{"requests api=Produce min=1 max=1", begun(), check.Held, ""},
		{"requests api=Produce max=1", begun().forgotten(), check.Inconclusive, ""},
		{"requests api=Produce min=1", begun().forgotten(), check.Held, ""},
	} {
		t.Run(c.check, func(t *testing.T) {
			parsed, err := check.Parse(c.check)
			if err != nil {
				t.Fatal(err)
			}
			expect(t, c.script.History, parsed, c.status, c.summary)
		})
	}
}
