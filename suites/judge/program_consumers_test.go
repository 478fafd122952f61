package judge_test

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// warmUp is how many records a consumer handles soundly before its mistake.
const warmUp = 30

// readWithoutGroup is sound, and prints nothing.
func (p program) readWithoutGroup() {
	client := p.connect(bystander, kgo.ConsumeTopics(p.topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	for p.running.Err() == nil {
		client.PollFetches(p.running)
	}
}

// consume joins the group, and passes handle each poll's records until it returns false or the program stops.
func (p program) consume(handle func(*kgo.Client, []*kgo.Record) bool, options ...kgo.Opt) {
	client := p.connect(culprit, append([]kgo.Opt{
		kgo.ConsumerGroup(groupOf(p.topic)), kgo.ConsumeTopics(p.topic), kgo.DisableAutoCommit(), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	}, options...)...)
	defer client.Close()
	for p.running.Err() == nil {
		if records := client.PollFetches(p.running).Records(); len(records) > 0 && !handle(client, records) {
			return
		}
	}
}

func groupOf(topic string) string { return culprit + "-" + topic }

func process(records []*kgo.Record) {
	for _, record := range records {
		eventOf(processed, record).print()
	}
}

func commit(client *kgo.Client, records []*kgo.Record) error {
	return client.CommitRecords(context.Background(), records...)
}

func processAndCommit(client *kgo.Client, records []*kgo.Record) bool {
	process(records)
	return commit(client, records) == nil
}

func (p program) readUncommitted() {
	p.consume(processAndCommit, p.ifMistaken(kgo.FetchIsolationLevel(kgo.ReadUncommitted()))...)
}

// commitBeforeProcessing crashes once between a poll and its processing, and starts again.
func (p program) commitBeforeProcessing() {
	count := 0
	p.consume(func(client *kgo.Client, records []*kgo.Record) bool {
		if p.mistaken {
			must(commit(client, records))
		}
		if count >= warmUp {
			return false
		}
		count += len(records)
		return processAndCommit(client, records)
	})
	p.consume(processAndCommit)
}

// processInReverse collects enough records to have several of one partition.
func (p program) processInReverse() {
	var first []*kgo.Record
	p.consume(func(client *kgo.Client, records []*kgo.Record) bool {
		if len(first) >= warmUp {
			return processAndCommit(client, records)
		}
		if first = append(first, records...); len(first) < warmUp {
			return true
		}
		if p.mistaken {
			slices.Reverse(first)
		}
		return processAndCommit(client, first)
	})
}

// stopConsuming leaves its group for good after a failed commit.
func (p program) stopConsuming() {
	p.consume(func(client *kgo.Client, records []*kgo.Record) bool {
		return processAndCommit(client, records) || !p.mistaken
	})
}

func (p program) rejoinOnError() {
	for p.stopConsuming(); p.running.Err() == nil; p.stopConsuming() {
		event{Name: restarted}.print()
	}
}
