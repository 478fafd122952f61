package fault

import (
	"cmp"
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

// diskPartition is the partition whose files a disk fault damages. It is zero if the fault names none.
func (f Fault) diskPartition() Partition { return cmp.Or(f.partition, f.target.partition) }

func prepareTearLog(f *Fault) error {
	if f.diskPartition().Topic == "" {
		return errors.New("tear-log needs a partition; target its leader or follower, or add partition=orders/0")
	}
	return nil
}

func planTearLog(_ context.Context, in *injection) (action, error) {
	partition, err := in.partition(in.fault.diskPartition())
	if err != nil {
		return nil, err
	}
	for _, id := range in.nodes {
		if _, err := in.control.LogTail(id, partition.Topic, partition.Number); err != nil {
			return nil, fmt.Errorf("%w; produce to it first, or name another partition", err)
		}
	}
	return func(ctx context.Context) error {
		if err := in.holdTarget(control.KeepDown, 0)(ctx); err != nil {
			return err
		}
		for _, id := range in.nodes {
			torn, err := in.control.TearLog(id, partition.Topic, partition.Number, int64(cmp.Or(in.fault.bytes, defaultTear)))
			if err != nil {
				return err
			}
			in.cluster.Note(fmt.Sprintf("node %d lost the last %d bytes of %s", id, torn, partition.Name()))
		}
		return nil
	}, nil
}

func prepareFailLogDir(f *Fault) error {
	if f.dir != 0 && f.partition.Topic != "" {
		return errors.New("dir and partition both name a directory; keep one")
	}
	return nil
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
		if err := in.holdTarget(control.MayExit, 0)(ctx); err != nil {
			return err
		}
		in.repair = func(ctx context.Context) error {
			// Kafka never brings a directory back while it runs.
			return errors.Join(in.holdTarget(control.KeepDown, 0)(ctx), in.control.ReplugDir(node.ID, dir))
		}
		if err := in.control.UnplugDir(node.ID, dir); err != nil {
			return err
		}
		return in.awaitOffline(ctx, node.ID, dir)
	}, nil
}

func (in *injection) chooseDir(id int) (int, error) {
	name := in.fault.diskPartition()
	if name.Topic == "" || in.fault.dir != 0 {
		return cmp.Or(in.fault.dir, 1), nil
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
