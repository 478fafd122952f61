//go:build clients

package clients_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/fixtures/conformance"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/harness/workload"
	"github.com/kraftchaos/kraftchaos/internal/test/driver"
)

// All subjects share one client id, since the cases run one at a time and each has its own history.
const clientID = "subject"

// runs is how often each subject meets each case.
const runs = 3

// TestBattery gives each run of each subject its own cluster, and saves each result at once. To run part of it, pass for example -run Battery/sarama/producer.
func TestBattery(t *testing.T) {
	for _, s := range subjects {
		t.Run(s.name(), func(t *testing.T) {
			built := s.library.build(t, "")
			for run := 1; run <= runs; run++ {
				t.Run(fmt.Sprint(run), func(t *testing.T) { s.runCases(t, built, run) })
			}
		})
	}
}

func (s subject) runCases(t *testing.T, built program, run int) {
	k := kafkatest.Start(t, harness.Config{Timeout: 2 * time.Minute})
	open, kafka := built.opener(t, k), k.Harness().Config().Kafka
	for _, c := range conformance.Cases() {
		// A producer without transactions has no coordinator.
		if c != conformance.CoordinatorLoss || s.role == driver.Consumer {
			t.Run(string(c), func(t *testing.T) {
				s.runCase(t, k.Harness(), open, result{Subject: s.name(), Case: c, Run: run, Version: cmp.Or(built.version, kafka), Kafka: kafka})
			})
		}
	}
}

func (s subject) kit(ctx context.Context, open opener) conformance.Kit {
	return conformance.Kit{Client: func(setup *conformance.Setup) (workload.Part, error) {
		settings := func(more string) driver.Settings {
			return settingsOf(s.settings + " client.id=" + clientID + " bootstrap.servers=" + strings.Join(setup.Bootstrap, ",") + " " + more)
		}
		if s.role == driver.Consumer {
			return workload.Consumer{Consume: func(ctx context.Context, seen workload.Sink) error {
				consumer, err := open(ctx, s.role, settings("group.id="+setup.Group), setup.Output)
				if err != nil {
					return err
				}
				return consumer.Consume(ctx, setup.Topic, seen)
			}}, nil
		}
		producer, err := open(ctx, s.role, settings(""), setup.Output)
		if err != nil {
			return nil, err
		}
		setup.Cleanup(producer.Close)
		return workload.Producer{Send: producer.Sender(setup.Topic), Rate: 50}, nil
	}}
}

func (s subject) runCase(t *testing.T, cluster *harness.Cluster, open opener, r result) {
	outcome, err := s.kit(t.Context(), open).Try(t.Context(), cluster, r.Case)
	if err != nil || outcome.Skipped != "" {
		t.Fatal(err, outcome.Skipped)
	}
	h := outcome.History
	r.Seconds, r.Found = check.LongestGap(h).Round(100*time.Millisecond).Seconds(), s.foundBy(h)
	if s.role == driver.Producer {
		r.Failed = len(h.Topics[0].Sends) - h.Topics[0].Count(history.Acknowledged)
	}
	for _, verdict := range outcome.Verdicts {
		switch verdict.Status {
		case check.Held:
			continue
		case check.Broken:
			r.Broken = append(r.Broken, verdict.Name)
		case check.Inconclusive:
			r.Inconclusive = append(r.Inconclusive, verdict.Name)
		}
		if !slices.Contains(strings.Fields(s.breaks), verdict.Name) {
			t.Errorf("%s is %s, and docs/clients.md does not say why", verdict.Name, verdict.Status)
		}
	}
	t.Logf("%+v\n%s", r, outcome)
	save(t, r)
}

// foundBy says how the client learnt of new leaders. It returns "" if the client never contacted a stale leader.
func (s subject) foundBy(h history.History) string {
	filter := wire.Filter{Client: clientID, API: wire.Produce}
	if s.role == driver.Consumer {
		filter.API = wire.Fetch
	}
	judge := func(by check.Source) check.Verdict {
		return check.Run(h, check.RefreshAndRetry(check.Refresh{Filter: filter, By: by, Within: time.Hour}))[0]
	}
	switch {
	case judge("").Status != check.Held:
		return ""
	case judge(check.ByMetadata).Status == check.Held:
		return "Metadata"
	case judge(check.ByHint).Status == check.Held:
		return "hint"
	}
	return "both"
}
