package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

func planAddBroker(_ context.Context, in *injection) (action, error) {
	rack := in.fault.rack
	if racked := in.node(in.ids(isBroker)[0]).Rack != ""; racked != (rack != "") {
		return nil, errors.New("either every broker has a rack or none has; add or remove the option rack")
	}
	err := errors.Join(append(kraft.CheckSettings(in.fault.spec.settings, len(in.ids(isBroker))+1), in.needQuorum())...)
	return func(ctx context.Context) error {
		id, err := in.addNode(ctx, kraft.Node{Broker: true, Rack: rack, Settings: in.fault.spec.settings})
		if err != nil {
			return err
		}
		return in.awaitListing(ctx, id, true)
	}, err
}

// addNode starts a node, and waits until it follows the active controller.
func (in *injection) addNode(ctx context.Context, spec kraft.Node) (int, error) {
	id, err := in.control.AddNode(ctx, spec)
	if err != nil {
		return 0, err
	}
	in.nodes = []int{id}
	return id, in.cluster.Await(ctx, fmt.Sprintf("node %d to join", id), func(state harness.State) error {
		_, err := following(state, id)
		return err
	})
}

func (in *injection) awaitListing(ctx context.Context, id int, listed bool) error {
	return in.cluster.Await(ctx, "every broker to see the change", func(state harness.State) error {
		for _, broker := range state.Serving() {
			metadata, err := in.control.Prober().Metadata(ctx, broker.ID)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(metadata.Brokers, func(b kmsg.MetadataResponseBroker) bool { return int(b.NodeID) == id }) != listed {
				return fmt.Errorf("node %d does not see it yet", broker.ID)
			}
		}
		return nil
	})
}

// move is a partition and its new replicas.
type move struct {
	partition harness.Partition
	replicas  []int
}

func planRemoveBroker(_ context.Context, in *injection) (action, error) {
	node, err := in.one()
	if err != nil {
		return nil, err
	}
	if node.Controller {
		return nil, fmt.Errorf("node %d is a controller; remove a node that is only a broker, or start dedicated controllers", node.ID)
	}
	if err := in.needQuorum(); err != nil {
		return nil, err
	}
	moves, err := in.movesOff(node.ID)
	for _, m := range moves {
		in.alsoAffected = append(in.alsoAffected, m.replicas...)
	}
	return func(ctx context.Context) error {
		for _, m := range moves {
			if err := in.reassign(ctx, m.partition, m.replicas); err != nil {
				return err
			}
		}
		return in.decommission(ctx, node.ID)
	}, err
}

// movesOff assigns each of a broker's replicas to the serving broker that has the fewest.
func (in *injection) movesOff(id int) ([]move, error) {
	var others []int
	for _, broker := range in.before.Serving() {
		others = append(others, broker.ID)
	}
	if others = without(others, id); len(others) == 0 {
		return nil, errors.New("no other broker is serving; add one first")
	}
	load := map[int]int{}
	for _, partition := range in.before.Partitions {
		for _, replica := range partition.Replicas {
			load[replica]++
		}
	}
	var moves []move
	for _, partition := range in.before.Partitions {
		place := slices.Index(partition.Replicas, id)
		if place < 0 {
			continue
		}
		free := without(others, partition.Replicas...)
		if len(free) == 0 {
			return nil, fmt.Errorf("no other broker can take its replica of %s, which has %d replicas; add a broker first", partition.Name(), len(partition.Replicas))
		}
		if partition.Leader == harness.NoLeader || len(without(without(partition.Replicas, id), partition.ISR...)) > 0 {
			return nil, fmt.Errorf("%s, so it cannot be moved; await health first", partition)
		}
		chosen := slices.MinFunc(free, func(a, b int) int { return load[a] - load[b] })
		load[chosen]++
		moves = append(moves, move{partition, slices.Replace(slices.Clone(partition.Replicas), place, place+1, chosen)})
	}
	return moves, nil
}

func (in *injection) decommission(ctx context.Context, id int) error {
	if err := in.hold(ctx, []int{id}, control.KeepDown, defaultStopDeadline); err != nil {
		return err
	}
	in.control.Forget(id)
	if err := in.releaseHolds(ctx); err != nil {
		return err
	}
	err := control.Administer(ctx, in.control, &kmsg.UnregisterBrokerRequest{BrokerID: int32(id)}, func(response *kmsg.UnregisterBrokerResponse) error {
		return except(probe.ResponseError(response.ErrorCode, response.ErrorMessage), kerr.BrokerIDNotRegistered)
	})
	if err != nil {
		return err
	}
	return in.awaitListing(ctx, id, false)
}
