package load

import (
	"testing"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/checks"
)

func TestHowLongAGroupIsWaitedFor(t *testing.T) {
	const full = time.Minute
	for name, c := range map[string]struct {
		consumer         history.Consumer
		processed        []int
		reported, onWire int64
		want             time.Duration
	}{
		"it is behind":                          {processed: []int{1}, onWire: 1, want: full},
		"it skipped, and has not committed":     {processed: []int{1, 3}, onWire: 1, want: full},
		"it skipped, and committed":             {processed: []int{1, 3}, onWire: 3, want: certainPatience},
		"it reported a commit past a record":    {processed: []int{1}, reported: 3, want: certainPatience},
		"it skipped, and has a backlog too":     {processed: []int{2}, onWire: 2, want: likelyPatience},
		"it commits ahead of its work":          {processed: []int{1}, onWire: 3, want: likelyPatience},
		"it skipped, and never commits":         {processed: []int{1, 3}, want: likelyPatience},
		"it never fetched a record":             {consumer: history.Consumer{Late: true}, processed: []int{1, 3}, want: certainPatience},
		"a share group has released the record": {consumer: history.Consumer{Shared: true}, processed: []int{1, 3}, want: full},
	} {
		topic := history.Topic{Consumers: []history.Consumer{c.consumer}, Commits: []history.Commit{{Consumer: 1, Position: history.Position{Offset: c.reported}}}}
		for id := 1; id <= 3; id++ {
			topic.Log.Entries = append(topic.Log.Entries, history.Entry{ID: id, Position: history.Position{Offset: int64(id - 1)}})
		}
		for _, id := range c.processed {
			topic.Deliveries = append(topic.Deliveries, history.Delivery{ID: id, Consumer: 1})
		}
		var commits groupCommits
		if c.onWire > 0 {
			commits.add("", "real name", history.Position{Offset: c.onWire})
			commits.add("", "another", history.Position{Offset: 3})
		}
		if left := groupRemainder(&topic, checks.Groups(&topic)[0], 3, commits.of("", "label"), full); left.patience != c.want || left.count != 3-len(c.processed) {
			t.Errorf("%s: got %+v, want %s", name, left, c.want)
		}
	}
}

func TestAWaitEnds(t *testing.T) {
	for name, c := range map[string]struct {
		left    func(second int) int
		blocked func(second int) bool
		after   int
		stuck   bool
	}{
		"when nothing is left":             {func(s int) int { return 30 - s }, func(int) bool { return false }, 30, false},
		"when patience runs out":           {func(int) int { return 1 }, func(int) bool { return false }, 11, true},
		"counting from an outage's end":    {func(int) int { return 1 }, func(s int) bool { return s <= 4 }, 15, true},
		"soon if the cluster cannot serve": {func(int) int { return 1 }, func(int) bool { return true }, 6, false},
		"if the cluster comes and goes":    {func(int) int { return 1 }, func(s int) bool { return s%2 == 0 }, 71, false},
	} {
		start := time.Now()
		wait, second := newCountdown(start), 0
		for ; !wait.done; second++ {
			wait.update(start.Add(time.Duration(second)*time.Second), remainder{count: c.left(second), patience: 10 * time.Second}, c.blocked(second), time.Minute)
		}
		if second-1 != c.after || wait.stuck != c.stuck {
			t.Errorf("%s: it ended after %d s, stuck: %t", name, second-1, wait.stuck)
		}
	}
}

func TestAShorterPatienceCountsFromWhenItFell(t *testing.T) {
	start := time.Now()
	wait := newCountdown(start)
	for second, patience := range []time.Duration{time.Minute, time.Minute, time.Minute, time.Minute, certainPatience, certainPatience, certainPatience, certainPatience} {
		wait.update(start.Add(time.Duration(second)*time.Second), remainder{count: 1, patience: patience}, false, time.Minute)
		if wait.done != (second == 7) {
			t.Fatalf("after %d s, done is %t", second, wait.done)
		}
	}
}
