package apiserver

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/api"
)

// However holders come and go, an exclusive lease runs alone, and the first in the queue is always admitted.
func TestQueueExcludes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var q queue
		for step := range rapid.IntRange(1, 40).Draw(t, "steps") {
			if len(q.entries) == 0 || rapid.Bool().Draw(t, "enter") {
				if _, err := q.enter(api.Holder{Name: strconv.Itoa(step), Join: rapid.Bool().Draw(t, "join")}); err != nil {
					t.Fatal(err)
				}
			} else {
				q.leave(rapid.SampledFrom(q.entries).Draw(t, "leaving"))
			}
			going, exclusive := 0, false
			for _, own := range q.entries {
				if ahead, _ := q.blocker(own); ahead == "" {
					going, exclusive = going+1, exclusive || !own.Join
				}
			}
			if exclusive && going > 1 || going == 0 && len(q.entries) > 0 {
				t.Fatalf("%d of %v may go", going, q.entries)
			}
		}
	})
}

func TestQueueOfSubtests(t *testing.T) {
	var q queue
	mayGo := func(holder api.Holder) bool {
		own, err := q.enter(holder)
		if err != nil {
			t.Fatal(err)
		}
		ahead, _ := q.blocker(own)
		return ahead == ""
	}
	if !mayGo(api.Holder{Name: "TestA", Join: true}) || mayGo(api.Holder{Name: "TestAB"}) {
		t.Error("an exclusive lease must wait for a shared one")
	}
	if mayGo(api.Holder{Name: "TestC", Join: true}) {
		t.Error("shared leases could keep an exclusive one waiting forever")
	}
	if !mayGo(api.Holder{Name: "TestA/sub", Join: true}) {
		t.Error("a subtest waits for one that waits for its parent")
	}
	if _, err := q.enter(api.Holder{Name: "TestA/other"}); !errors.Is(err, api.ErrAlreadyHeld) {
		t.Errorf("a subtest that would wait for its parent got %v", err)
	}
	if _, err := q.enter(api.Holder{Name: "TestA", Instance: "another process"}); err != nil {
		t.Errorf("a test of the same name in another process got %v", err)
	}
}

func TestDifferences(t *testing.T) {
	running := harness.Config{Brokers: 3, Kafka: "4.4.0", Runtime: harness.Local, Timers: harness.ShortTimers, Seed: 7, Timeout: time.Minute, Settings: map[string]string{}}
	for want, config := range map[string]harness.Config{
		"":                 {Kafka: "4.4", Seed: 1, Log: io.Discard, LogDirs: 1},
		"Brokers":          {Brokers: 1},
		"Kafka":            {Kafka: "4.1"},
		"Timers, Settings": {Timers: harness.KafkaTimers, Settings: map[string]string{"a": "b"}},
	} {
		if got := strings.Join(differences(config, running), ", "); got != want {
			t.Errorf("%+v differs in %q; want %q", config, got, want)
		}
	}
}
