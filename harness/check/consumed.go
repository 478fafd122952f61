package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// AllConsumed is broken by a record in the log that a group never processed, and by a member that went
// back behind a commit that it knew of. Other repeats are allowed, as a rebalance causes them.
var AllConsumed = Check{
	Name:    "all-consumed",
	Promise: "every group processes every record at least once, and never goes back behind its commit",
	Judge:   eachTopic("consumer", judgeConsumed),
}

// group is the members of one group, by their numbers.
type group struct {
	history.Consumer
	members map[int]bool
}

func groupsOf(t *history.Topic) []group {
	var groups []group
	for i, consumer := range t.Consumers {
		at := slices.IndexFunc(groups, func(g group) bool { return g.Group == consumer.Group })
		if at < 0 {
			at, groups = len(groups), append(groups, group{consumer, map[int]bool{}})
		}
		groups[at].members[i+1] = true
	}
	return groups
}

func judgeConsumed(h history.History, t *history.Topic) (worst Finding) {
	for _, g := range groupsOf(t) {
		worst = worse(worst, worse(judgeCoverage(h, t, g), judgeRewinds(h, t, g)))
	}
	return worst
}

func judgeCoverage(h history.History, t *history.Topic, g group) Finding {
	if doubt := ifRead(t, held); doubt.Status != Held {
		return doubt
	}
	known := recordsOf(h, t)
	processed := make([]bool, len(known.sends)+1)
	for i := range t.Deliveries {
		if delivery := &t.Deliveries[i]; g.members[delivery.Consumer] && known.sent(delivery.ID) {
			processed[delivery.ID] = true
		}
	}
	// first and last are the offsets, by partition, between which the group has processed records.
	first, last := map[int]int64{}, map[int]int64{}
	for i := range t.Log.Entries {
		if entry := &t.Log.Entries[i]; known.sent(entry.ID) && processed[entry.ID] {
			if _, begun := first[entry.Position.Partition]; !begun {
				first[entry.Position.Partition] = entry.Position.Offset
			}
			last[entry.Position.Partition] = entry.Position.Offset
		}
	}
	var missed offences
	owed, skipped := 0, false
	for i := range t.Log.Entries {
		entry := &t.Log.Entries[i]
		if !known.current(entry.ID) || entry.Aborted || g.Late && entry.Position.Offset < first[entry.Position.Partition] {
			continue
		}
		if owed++; !processed[entry.ID] {
			skipped = skipped || entry.Position.Offset < last[entry.Position.Partition]
			missed.add(known.begin(entry.ID), func() string { return fmt.Sprintf("#%d at %s", entry.ID, place(t, entry.Position)) })
		}
	}
	finding := missed.finding("unprocessed", fmt.Sprintf("of %d records in %s were never processed by group %s", owed, t.Name, errmsg.Printable(g.Group)))
	switch reason := (need{[]string{t.Name}, true}).unserved(h); {
	case owed == 0:
		return inconclusive(t.Name + " holds nothing to consume")
	case finding.Status == Held:
	case reason != "":
		return inconclusive(finding.Summary + ", but the cluster could not serve: " + reason)
	case known.recreated > g.Begin:
		return inconclusive(finding.Summary + ", but it had subscribed to an earlier topic of that name")
	case skipped:
		finding.Hint = "the group went past them, as it does when offsets are committed before their records are processed"
	}
	return finding
}

// judgeRewinds blames only the member that made a commit, and those that began after it.
// Any other may have been thrown out of the group unawares, and be working off what it had fetched.
func judgeRewinds(h history.History, t *history.Topic, g group) Finding {
	known := recordsOf(h, t)
	if g.Shared || known.recreated > 0 {
		return held
	}
	processedAt, latest, commits := make([]time.Duration, len(known.sends)+1), map[int]history.Commit{}, t.Commits
	copies := known.copies(t.Log)
	var rewinds offences
	for i := range t.Deliveries {
		delivery := &t.Deliveries[i]
		for ; len(commits) > 0 && commits[0].At < delivery.At; commits = commits[1:] {
			if g.members[commits[0].Consumer] {
				latest[commits[0].Position.Partition] = commits[0]
			}
		}
		if !g.members[delivery.Consumer] || !delivery.Placed || !known.sent(delivery.ID) || copies[delivery.ID] != 1 {
			continue
		}
		before := processedAt[delivery.ID]
		if before == 0 {
			processedAt[delivery.ID] = delivery.At
			continue
		}
		commit := latest[delivery.Position.Partition]
		informed := commit.Consumer == delivery.Consumer || t.Consumers[delivery.Consumer-1].Begin > commit.At
		if informed && before <= commit.At && delivery.Position.Offset < commit.Position.Offset {
			rewinds.add(delivery.At, func() string {
				return fmt.Sprintf("#%d at %s came again after offset %d was committed", delivery.ID, place(t, delivery.Position), commit.Position.Offset)
			})
		}
	}
	return rewinds.finding("repeated", fmt.Sprintf("times group %s went back behind its commit in %s", errmsg.Printable(g.Group), t.Name))
}
