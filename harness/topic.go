package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Topic describes a topic. The zero value is one partition, as durable as the cluster allows.
type Topic struct {
	// Name is unique and random by default.
	Name string
	// Partitions is 1 by default.
	Partitions int
	// Replicas is 3 by default, or the number of brokers if that is lower.
	Replicas int
	// MinISR is min.insync.replicas. The default is one less than Replicas, and at least 1.
	MinISR int
	// Placement lists the brokers of each partition, the preferred leader first.
	// It implies Partitions and Replicas. By default Kafka places them.
	Placement [][]int
	// Settings are topic properties, such as "retention.ms".
	Settings map[string]string
}

const minISRSetting = "min.insync.replicas"

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// Validate reports every problem of the topic on a cluster that starts with the given number of brokers.
func (t Topic) Validate(brokers int) error {
	var ids []int
	for id := range brokers {
		ids = append(ids, id+1)
	}
	_, err := t.resolve(ids)
	return err
}

// resolve fills in the defaults for a cluster of these brokers.
func (t Topic) resolve(brokers []int) (Topic, error) {
	var wrong problems
	if t.Name == "" {
		t.Name = "topic-" + strings.ToLower(rand.Text()[:6])
	}
	if !topicName.MatchString(t.Name) || t.Name == "." || t.Name == ".." {
		wrong.add("Name", errors.New("it is not a topic name; use up to 249 letters, digits, dots, dashes and underscores"))
	}
	if len(t.Placement) > 0 {
		t.Partitions, t.Replicas = cmp.Or(t.Partitions, len(t.Placement)), cmp.Or(t.Replicas, len(t.Placement[0]))
		t.checkPlacement(brokers, &wrong)
	}
	t.Partitions, t.Replicas = cmp.Or(t.Partitions, 1), cmp.Or(t.Replicas, min(len(brokers), 3))
	t.MinISR = cmp.Or(t.MinISR, max(t.Replicas-1, 1))
	if t.Partitions < 1 || t.Partitions > 10000 {
		wrong.add("Partitions", fmt.Errorf("%d is out of range; use 1 to 10000", t.Partitions))
	}
	if t.Replicas < 1 || t.Replicas > len(brokers) {
		wrong.add("Replicas", fmt.Errorf("%d replicas cannot be placed on %d brokers; use 1 to %[2]d, or add brokers", t.Replicas, len(brokers)))
	}
	if t.MinISR < 1 || t.MinISR > max(t.Replicas, 1) {
		wrong.add("MinISR", fmt.Errorf("%d of %d replicas can never be in sync; use 1 to %[2]d", t.MinISR, t.Replicas))
	}
	if _, set := t.Settings[minISRSetting]; set {
		wrong.add("Settings", errors.New(minISRSetting+" has a field of its own; set MinISR instead"))
	}
	return t, wrong.err(fmt.Sprintf("topic %q", t.Name))
}

func (t Topic) checkPlacement(brokers []int, wrong *problems) {
	if len(t.Placement) != t.Partitions {
		wrong.add("Placement", fmt.Errorf("it places %d partitions, not %d; leave Partitions out", len(t.Placement), t.Partitions))
	}
	for i, replicas := range t.Placement {
		field := fmt.Sprintf("Placement[%d]", i)
		if distinct := slices.Compact(slices.Sorted(slices.Values(replicas))); len(replicas) == 0 || len(distinct) != t.Replicas || len(distinct) != len(replicas) {
			wrong.add(field, fmt.Errorf("%v is not %d different brokers; give every partition the same number", replicas, max(t.Replicas, 1)))
		}
		for _, id := range replicas {
			if !slices.Contains(brokers, id) {
				wrong.add(field, fmt.Errorf("node %d is not a broker; the brokers are %s", id, errmsg.Numbers(brokers)))
			}
		}
	}
}

func (t Topic) request() *kmsg.CreateTopicsRequest {
	topic := kmsg.CreateTopicsRequestTopic{Topic: t.Name, NumPartitions: int32(t.Partitions), ReplicationFactor: int16(t.Replicas)}
	for number, replicas := range t.Placement {
		topic.NumPartitions, topic.ReplicationFactor = -1, -1
		topic.ReplicaAssignment = append(topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(number), Replicas: probe.IDs(replicas)})
	}
	settings := map[string]string{minISRSetting: strconv.Itoa(t.MinISR)}
	maps.Copy(settings, t.Settings)
	for name, value := range settings {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	return request
}

// CreateTopic creates a topic, and returns it with its defaults filled in, once every
// serving broker knows the leaders and the leaders answer.
func (c *Cluster) CreateTopic(ctx context.Context, topic Topic) (Topic, error) {
	topic, err := topic.resolve(c.nodes.Topology().Brokers())
	if err != nil {
		return Topic{}, err
	}
	err = c.requestTopic(ctx, topic)
	if err == nil {
		err = c.nodes.TrackTopic(ctx, topic.Name)
	}
	if err == nil {
		err = c.Await(ctx, "every broker to know its leaders", func(state State) error { return c.topicReady(ctx, state, topic) })
	}
	if err != nil {
		return Topic{}, fmt.Errorf("create topic %q: %w", topic.Name, asInvalid(err))
	}
	return topic, nil
}

// requestTopic asks the controller to create a topic. A request that is sent again after a lost reply finds its
// own topic, so a dry run first rules out one that existed before.
func (c *Cluster) requestTopic(ctx context.Context, topic Topic) error {
	send := func(dryRun bool) error {
		request := topic.request()
		request.ValidateOnly = dryRun
		return control.Administer(ctx, c.nodes, request, func(response *kmsg.CreateTopicsResponse) error {
			return probe.ResponseError(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage)
		})
	}
	if err := send(true); err != nil {
		return err
	}
	err := send(false)
	if errors.Is(err, kerr.TopicAlreadyExists) && errors.Is(err, control.ErrResent) {
		return nil
	}
	return err
}

// asInvalid wraps a non-retriable Kafka error in ErrInvalid.
func asInvalid(err error) error {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return err
}

func (c *Cluster) topicReady(ctx context.Context, state State, topic Topic) error {
	for number := range topic.Partitions {
		newest, _ := state.Partition(topic.Name, number)
		if newest.Leader == NoLeader {
			return errors.New(newest.String())
		}
		for _, broker := range state.Serving() {
			if own, _ := broker.Partition(topic.Name, number); own.Leader != newest.Leader {
				return fmt.Errorf("node %d does not know that %s", broker.ID, newest)
			}
		}
		// A leader updates its metadata before it opens the log.
		if _, _, err := c.nodes.Prober().Bounds(ctx, newest.leadership()); err != nil {
			return err
		}
	}
	return nil
}

func (p Partition) leadership() probe.Leadership {
	return probe.Leadership{Topic: p.Topic, TopicID: p.TopicID, Partition: p.Number, Leader: p.Leader, Epoch: p.LeaderEpoch}
}
