// Package workload describes what a load does: who produces, who consumes, and how records are told apart.
//
// The built-in parts run on franz-go, and take its options. Your own code plugs into the same
// parts as small functions, whatever its client library. kafkatest's Load starts them:
//
//	load := k.Load(topic, workload.Producer{Rate: 500}, workload.Consumer{Group: "billing"})
package workload

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Part is a Producer, a Consumer, a Transform, a FromWire or a Format.
type Part interface {
	// Validate reports everything that is wrong with the part.
	Validate() error
	part()
}

func (Producer) part()  {}
func (Consumer) part()  {}
func (Transform) part() {}
func (FromWire) part()  {}
func (Format) part()    {}

// Record is what is sent and received.
type Record struct {
	Key, Value []byte
	Headers    map[string][]byte
}

// FromWire takes a topic's sends, or its deliveries, from the wire, so that an unmodified
// program can be judged. It leaves out the built-in clients, and cannot share a topic with a Producer.
type FromWire struct {
	// Client is the program's client id. A * at its end stands for any text. The default is every client.
	Client string
	// Consumer takes fetched records as deliveries, instead of produced ones as sends.
	Consumer bool
	// Identify returns what makes a record unique to the application. Without it, two equal
	// records are two sends, unless the first had failed or an idempotent producer repeated its batch. See Key, Header and JSONPath.
	Identify func(Record) (id string, ok bool)
}

// Validate implements Part.
func (w FromWire) Validate() error {
	if w.Consumer && w.Identify != nil {
		return errors.New("a consumer's records are identified as their producer says; remove Identify")
	}
	return nil
}

// notNegative reports the first field, by name, that is below zero.
func notNegative(part string, fields map[string]int) error {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] < 0 {
			return fmt.Errorf("%s.%s is negative; use 0 for the default", part, name)
		}
	}
	return nil
}
