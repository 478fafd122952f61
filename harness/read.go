package harness

import (
	"context"
	"errors"
	"fmt"

	"github.com/kraftchaos/kraftchaos/internal/await"
)

// Record is one record in a partition's log.
type Record struct {
	Partition  int
	Offset     int64
	Key, Value []byte
}

// Contents is all that a topic holds.
type Contents struct {
	TopicID [16]byte
	// Records are in order of partition and offset. Those of open and aborted transactions are included.
	Records []Record
	// Trimmed is whether retention or a deletion has removed the start of a partition.
	Trimmed bool
}

// Read reads a topic to the end of its leaders' logs. It waits for a leader, and for the followers
// to copy what only the leader has: stopping at the high watermark would make those records seem lost.
func (c *Cluster) Read(ctx context.Context, topic string) (Contents, error) {
	var contents Contents
	err := c.Await(ctx, "the end of topic "+topic, func(state State) error {
		partitions := state.Topic(topic)
		switch {
		case state.Source == 0:
			return errNoBroker
		case len(partitions) == 0 && state.Health() == nil:
			return await.Final(fmt.Errorf("%w: there is no topic %q; create it first", ErrInvalid, topic))
		case len(partitions) == 0:
			return fmt.Errorf("node %d does not know the topic", state.Source)
		}
		// Start afresh each time, as a new leader may have truncated what the old one served.
		contents = Contents{TopicID: partitions[0].TopicID}
		for _, partition := range partitions {
			if err := c.readPartition(ctx, state, partition, &contents); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return Contents{}, err
	}
	return contents, nil
}

func (c *Cluster) readPartition(ctx context.Context, state State, partition Partition, into *Contents) error {
	if leader, _ := state.Node(partition.Leader); !leader.Answers() {
		return errors.New(partition.Name() + " has no leader that answers")
	}
	offset, end, err := c.nodes.Prober().Bounds(ctx, partition.leadership())
	if err != nil {
		return err
	}
	into.Trimmed = into.Trimmed || offset > 0
	for offset < end {
		records, next, err := c.nodes.Prober().Fetch(ctx, partition.leadership(), offset)
		if err != nil {
			return err
		}
		if next <= offset {
			return fmt.Errorf("%s; its records from offset %d to %d are not replicated yet", partition, offset, end-1)
		}
		for _, record := range records {
			into.Records = append(into.Records, Record{partition.Number, record.Offset, record.Key, record.Value})
		}
		offset = next
	}
	return nil
}
