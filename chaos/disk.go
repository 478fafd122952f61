package chaos

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

// defaultTear is less than a batch's header, so it leaves a batch incomplete.
const defaultTear = 10

// FailLogDir takes one of a broker's data directories offline: the one that holds the target's
// partition, or the one that Partition or Dir names, or else the first. A broker exits when its
// last one fails; see Config.LogDirs. Healing restores the directory and restarts the broker.
func FailLogDir(target Target) Fault { return Fault{kind: "fail-log-dir", subject: target.String()} }

// TearLog kills a broker and cuts the end off its log of the target's partition, as a power
// cut loses what was not flushed. Healing starts it again. See Partition and Bytes.
func TearLog(target Target) Fault { return Fault{kind: "tear-log", subject: target.String()} }

func planTearLog(_ context.Context, in *injection) (action, error) {
	partition, err := in.partition(in.fault.partitionName())
	if err != nil {
		return nil, err
	}
	for _, id := range in.nodes {
		if _, err := in.control.LogTail(id, partition.Topic, partition.Number); err != nil {
			return nil, fmt.Errorf("%w; produce to it first, or name another partition", err)
		}
	}
	return func(ctx context.Context) error {
		if err := in.holding(control.KeepDown, 0)(ctx); err != nil {
			return err
		}
		for _, id := range in.nodes {
			torn, err := in.control.TearLog(id, partition.Topic, partition.Number, int64(in.fault.count(optBytes, defaultTear)))
			if err != nil {
				return err
			}
			in.cluster.Note(fmt.Sprintf("node %d lost the last %d bytes of %s", id, torn, partition.Name()))
		}
		return nil
	}, nil
}

func planFailLogDir(ctx context.Context, in *injection) (action, error) {
	node, err := in.one()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(in.needBrokers(node.ID), in.needRunning(node.ID)); err != nil {
		return nil, err
	}
	dir, err := in.chooseDir(node.ID)
	if err != nil {
		return nil, err
	}
	switch described, err := in.describeDir(ctx, node.ID, dir); {
	case err != nil:
		return nil, err
	case described.ErrorCode != 0:
		return nil, fmt.Errorf("directory %d of node %d is offline already; name another", dir, node.ID)
	case len(described.Topics) == 0:
		return nil, fmt.Errorf("directory %d of node %d holds no replica, so Kafka would not notice; name another", dir, node.ID)
	}
	return func(ctx context.Context) error {
		if err := in.holding(control.MayExit, 0)(ctx); err != nil {
			return err
		}
		in.repairs = append(in.repairs, func(ctx context.Context) error {
			// Kafka never brings a directory back while it runs.
			return errors.Join(in.holding(control.KeepDown, 0)(ctx), in.control.ReplugDir(node.ID, dir))
		})
		if err := in.control.UnplugDir(node.ID, dir); err != nil {
			return err
		}
		return in.awaitOffline(ctx, node.ID, dir)
	}, nil
}

func (in *injection) chooseDir(id int) (int, error) {
	name := in.fault.partitionName()
	if name == "" || in.fault.options[optDir] != "" {
		return in.fault.count(optDir, 1), nil
	}
	partition, err := in.partition(name)
	if err != nil {
		return 0, err
	}
	return in.control.DataDirOf(id, partition.Topic, partition.Number)
}

func (in *injection) describeDir(ctx context.Context, id, dir int) (kmsg.DescribeLogDirsResponseDir, error) {
	response, err := probe.Ask[*kmsg.DescribeLogDirsResponse](ctx, in.control.Prober(), probe.Broker(id), kmsg.NewPtrDescribeLogDirsRequest())
	if err != nil {
		return kmsg.DescribeLogDirsResponseDir{}, err
	}
	for _, described := range response.Dirs {
		if path.Base(described.Dir) == path.Base(kraft.DataDir(dir)) {
			return described, nil
		}
	}
	return kmsg.DescribeLogDirsResponseDir{}, fmt.Errorf("node %d has the directories 1 to %d; raise Config.LogDirs for more", id, len(response.Dirs))
}

// awaitOffline waits for Kafka's next checkpoint, which is when it finds a directory gone.
func (in *injection) awaitOffline(ctx context.Context, id, dir int) error {
	last := true
	for other := 1; other <= in.control.Topology().LogDirs; other++ {
		last = last && in.control.Unplugged(id, other)
	}
	return in.cluster.Await(ctx, "the broker to find its directory gone", func(state harness.State) error {
		if node, _ := state.Node(id); node.Status == harness.Down {
			return nil
		}
		if last {
			return errors.New("it still runs, with no directory left")
		}
		described, err := in.describeDir(ctx, id, dir)
		if err == nil && described.ErrorCode != kerr.KafkaStorageError.Code {
			return errors.New("it still counts the directory as online")
		}
		return err
	})
}
