package load

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/checks"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
)

func TestWhoCannotBeServed(t *testing.T) {
	// Partition p is on node p+1 alone.
	healthy := func() harness.State {
		state := harness.State{Source: 1}
		for id := 1; id <= 2; id++ {
			state.Nodes = append(state.Nodes, harness.Node{ID: id, Broker: true, Status: harness.Running})
			state.Partitions = append(state.Partitions, harness.Partition{Topic: "orders", Number: id - 1, Leader: id, Replicas: []int{id}, ISR: []int{id}})
		}
		return state
	}
	leaderless := healthy()
	leaderless.Partitions[1].Leader = harness.NoLeader
	rule := func(api wire.API, only ...int) control.Impediments {
		return control.Impediments{Rules: []tap.Obstacle{{Name: "hold", Client: "shop", Broker: 1, API: api, Only: wire.Filter{Partitions: only}}}}
	}
	for name, c := range map[string]struct {
		state   harness.State
		impeded control.Impediments
		denials []history.Fault
		want    string
	}{
		"nobody":                     {state: healthy()},
		"a leaderless partition":     {state: leaderless, want: "shop/1 other/1"},
		"an unreachable leader":      {state: healthy(), impeded: control.Impediments{Unreachable: []int{1}}, want: "shop/0 other/0"},
		"a slow leader":              {state: healthy(), impeded: control.Impediments{Slowed: [][2]int{{2, 2}}}, want: "shop/1 other/1"},
		"a held Produce":             {state: healthy(), impeded: rule(wire.Produce), want: "shop/0"},
		"held Metadata":              {state: healthy(), impeded: rule(wire.Metadata), want: "shop/0 shop/1"},
		"an error for one partition": {state: healthy(), impeded: rule(wire.Metadata, 1), want: "shop/1"},
		"a revoked ACL":              {state: healthy(), denials: []history.Fault{{Scope: history.Scope{Topic: "orders"}}}, want: "shop/0 shop/1 other/0 other/1"},
		"another topic's ACL":        {state: healthy(), denials: []history.Fault{{Scope: history.Scope{Topic: "audit"}}}},
	} {
		log := outageLog{open: map[blockage]int{}, looked: 1}
		log.observe(2, blockages(c.state, c.impeded, c.denials, map[string]int{"orders": 1}))
		var blocked []string
		for _, client := range []string{"shop", "other"} {
			for partition := range 2 {
				if log.obstacle(checks.Demand{Topics: []string{"orders"}, Partition: partition, Client: client}) != "" {
					blocked = append(blocked, fmt.Sprintf("%s/%d", client, partition))
				}
			}
		}
		if got := strings.Join(blocked, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		log.observe(3, nil)
		if slices.ContainsFunc(log.outages, func(o history.Outage) bool { return o.Begin != 1 || o.End != 3 }) {
			t.Errorf("%s: an outage does not reach from the look before it to the look after: %+v", name, log.outages)
		}
	}
}
