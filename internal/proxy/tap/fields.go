package tap

import (
	"encoding/base64"
	"iter"
	"reflect"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/harness/wire"
)

// kmsg names the same thing alike in all its messages: Topics, Partitions, ErrorCode. Reading
// them by those names covers every API, also those that a later kmsg adds, with one piece of code.

func fieldsOf(m message) reflect.Value { return reflect.ValueOf(m).Elem() }

// field is invalid if there is none of that name.
func field(of reflect.Value, name string) reflect.Value {
	if of.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return of.FieldByName(name)
}

func number(of reflect.Value, name string) (int64, bool) {
	if value := field(of, name); value.IsValid() && value.CanInt() {
		return value.Int(), true
	}
	return 0, false
}

func setNumber(of reflect.Value, name string, to int64) {
	if value := field(of, name); value.IsValid() && value.CanInt() {
		value.SetInt(to)
	}
}

func text(of reflect.Value, name string) string {
	if value := reflect.Indirect(field(of, name)); value.Kind() == reflect.String {
		return value.String()
	}
	return ""
}

func errorCode(of reflect.Value) wire.Code {
	code, _ := number(of, "ErrorCode")
	return wire.Code(code)
}

// elements goes through the lists of these names.
func elements(of reflect.Value, names ...string) iter.Seq[reflect.Value] {
	return func(yield func(reflect.Value) bool) {
		for _, name := range names {
			list := field(of, name)
			for i := 0; list.Kind() == reflect.Slice && i < list.Len(); i++ {
				if !yield(list.Index(i)) {
					return
				}
			}
		}
	}
}

// grow appends an element with kmsg's defaults to a list, and returns it.
func grow(list reflect.Value) reflect.Value {
	list.Set(reflect.Append(list, reflect.Zero(list.Type().Elem())))
	return blank(list.Index(list.Len() - 1))
}

func blank(element reflect.Value) reflect.Value {
	element.SetZero()
	element.Addr().Interface().(interface{ Default() }).Default()
	return element
}

// keepIf removes the other elements from a list, and returns how many are left.
func keepIf(list reflect.Value, keep func(reflect.Value) bool) int {
	kept := reflect.MakeSlice(list.Type(), 0, list.Len())
	for i := range list.Len() {
		if keep(list.Index(i)) {
			kept = reflect.Append(kept, list.Index(i))
		}
	}
	list.Set(kept)
	return kept.Len()
}

func partitionNumber(partition reflect.Value) int {
	if partition.CanInt() {
		return int(partition.Int())
	}
	n, _ := number(partition, "Partition")
	return int(n)
}

type topicID = [16]byte

func idOf(topic reflect.Value) (id topicID) {
	if value := field(topic, "TopicID"); value.IsValid() {
		id, _ = reflect.TypeAssert[topicID](value)
	}
	return id
}

// topicNames resolves topic ids. A client learns each id from a Metadata reply, and so does the tap.
type topicNames struct {
	mu    sync.RWMutex
	names map[topicID]string
}

func (t *topicNames) learn(reply *kmsg.MetadataResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.names == nil {
		t.names = map[topicID]string{}
	}
	for _, topic := range reply.Topics {
		if topic.Topic != nil && topic.TopicID != (topicID{}) {
			t.names[topic.TopicID] = *topic.Topic
		}
	}
}

// of names an element of a message's Topics, by its id as Kafka spells it if need be.
func (t *topicNames) of(topic reflect.Value) string {
	if topic.Kind() == reflect.String {
		return topic.String()
	}
	name, id := text(topic, "Topic"), idOf(topic)
	if name != "" || id == (topicID{}) {
		return name
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if name = t.names[id]; name == "" {
		name = base64.RawURLEncoding.EncodeToString(id[:])
	}
	return name
}
