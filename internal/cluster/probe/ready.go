package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// internalTopics maps each coordinator type to the topic that stores its state.
var internalTopics = [...]string{GroupCoordinator: "__consumer_offsets", TransactionCoordinator: "__transaction_state"}

// AwaitBrokers waits until every broker's metadata lists all the brokers, which means that none is fenced.
func (p *Prober) AwaitBrokers(ctx context.Context, brokers []int) error {
	return awaitEach(ctx, brokers, errmsg.Nodes(brokers)+" in every broker's metadata", func(ctx context.Context, broker int) error {
		// Naming a topic keeps the answer short.
		metadata, err := p.Metadata(ctx, broker, internalTopics[GroupCoordinator])
		if err != nil {
			return err
		}
		var listed []int
		for _, listing := range metadata.Brokers {
			listed = append(listed, int(listing.NodeID))
		}
		if slices.Sort(listed); !slices.Equal(listed, brokers) {
			return fmt.Errorf("node %d lists %s", broker, errmsg.Numbers(listed))
		}
		return nil
	})
}

// AwaitWarm waits until a client's first produce, group join or transaction can be served
// at once. Kafka creates its internal topics and fetches producer ids only when first asked.
func (p *Prober) AwaitWarm(ctx context.Context, brokers []int) error {
	return awaitEach(ctx, brokers, "the internal topics, their coordinators and producer ids", func(ctx context.Context, broker int) error {
		// Each call starts work in the broker, so make all three even if one fails.
		create := broker == brokers[0]
		return errors.Join(
			p.coordinatorsReady(ctx, broker, GroupCoordinator, create),
			p.coordinatorsReady(ctx, broker, TransactionCoordinator, create),
			p.hasProducerIDs(ctx, broker),
		)
	})
}

func awaitEach(ctx context.Context, brokers []int, what string, condition func(context.Context, int) error) error {
	var waits errgroup.Group
	for _, broker := range brokers {
		waits.Go(func() error {
			return await.For(ctx, what, func(ctx context.Context) error { return condition(ctx, broker) })
		})
	}
	return waits.Wait()
}

func (p *Prober) hasProducerIDs(ctx context.Context, broker int) error {
	response, err := Ask[*kmsg.InitProducerIDResponse](ctx, p, Broker(broker), kmsg.NewPtrInitProducerIDRequest())
	if err == nil && response.ErrorCode != 0 {
		return fmt.Errorf("node %d has no producer ids", broker)
	}
	return err
}

func (p *Prober) coordinatorsReady(ctx context.Context, broker int, kind int8, create bool) error {
	name := internalTopics[kind]
	metadata, err := p.Metadata(ctx, broker, name)
	if err != nil {
		return err
	}
	partitions := metadata.Topics[0].Partitions
	if len(partitions) == 0 {
		if create {
			// Asking makes the broker create the topic, with the settings that it would use for any client.
			_, _ = p.Coordinator(ctx, broker, kind, "kraftchaos")
		}
		return fmt.Errorf("node %d does not know %s", broker, name)
	}
	var keys []string
	for _, partition := range partitions {
		if partition.Leader < 0 {
			return fmt.Errorf("node %d knows no leader of %s/%d", broker, name, partition.Partition)
		}
		if int(partition.Leader) == broker {
			keys = append(keys, keyOfPartition(int(partition.Partition), len(partitions)))
		}
	}
	codes, err := p.describeKeys(ctx, broker, kind, keys)
	if slices.ContainsFunc(codes, func(code int16) bool { return kerr.IsRetriable(kerr.ErrorForCode(code)) }) {
		return fmt.Errorf("node %d is still loading %s", broker, name)
	}
	return err
}

// keyOfPartition returns a group or transaction id that maps to the partition. Kafka
// uses the id's Java hash code, which for a single character is its code point.
func keyOfPartition(partition, partitions int) string {
	const firstLetter = 'A'
	return string(rune((firstLetter/partitions+1)*partitions + partition))
}

// describeKeys asks about ids that do not exist, which changes nothing, and returns the error codes.
func (p *Prober) describeKeys(ctx context.Context, broker int, kind int8, keys []string) (codes []int16, err error) {
	if kind == GroupCoordinator {
		response, err := Ask[*kmsg.DescribeGroupsResponse](ctx, p, Broker(broker), &kmsg.DescribeGroupsRequest{Groups: keys})
		if err != nil {
			return nil, err
		}
		for _, group := range response.Groups {
			codes = append(codes, group.ErrorCode)
		}
		return codes, nil
	}
	response, err := Ask[*kmsg.DescribeTransactionsResponse](ctx, p, Broker(broker), &kmsg.DescribeTransactionsRequest{TransactionalIDs: keys})
	if err != nil {
		return nil, err
	}
	for _, transaction := range response.TransactionStates {
		codes = append(codes, transaction.ErrorCode)
	}
	return codes, nil
}
