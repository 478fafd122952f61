package workload

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Publish sends one record, and returns nil only once it is acknowledged. Without a Format it may
// wrap or drop the key or the value, as long as one of them stays readable in the record.
type Publish func(ctx context.Context, key, value []byte) error

// Send hands one record to an asynchronous producer, which calls done once, at any time and from any
// goroutine. at may be nil. Records are handed over one at a time, and are expected to stay in that order.
// In a transaction, a done with no error says that the record is safe. If it has a position and comes before the
// transaction is ended, it counts only as the broker's acknowledgement.
type Send func(ctx context.Context, record Record, done func(at *history.Position, err error))

// ErrRejected says that a record was certainly not written. Wrap it in the error that a send returns.
// Any error that is not known to be definite leaves the outcome unknown.
var ErrRejected = errors.New("rejected")

// Acks is how many replicas must have a record before it is acknowledged.
type Acks string

// The choices of Acks.
const (
	AcksAll    Acks = "all"
	AcksLeader Acks = "1"
	// AcksNone gets no answer, so a send counts as acknowledged once it is written to the connection.
	AcksNone Acks = "0"
)

// Producer sends uniquely numbered records. The zero value is an idempotent franz-go producer.
type Producer struct {
	// Publish or Send is your own producer. With neither, the built-in one runs.
	Publish Publish
	Send    Send

	// Rate is the most sends that begin in a second. The default is 200.
	Rate int
	// Concurrency is how many sends may be under way at once. The default is 1 with
	// Publish, so that it need not be safe for concurrent use, and otherwise 100.
	Concurrency int
	// Value is the text of each value, with {id} for the record's id, {key} for its key and {n} for a count from 1. The default is the id.
	Value string
	// Size pads each value to this many bytes, with text that does not compress. A Format's value that is no JSON object gets spaces.
	Size int
	// Keys is the number of different keys. By default each record has its own. They replace those of Format.Build, and the timeline says so.
	Keys int
	// Patience is how long the end of a load waits for a send while the cluster can serve. The default is the cluster's Timeout.
	Patience time.Duration

	// Acks is AcksAll by default. Any other turns idempotence off. This field and those below are for the built-in producer.
	Acks Acks
	// NoIdempotence lets a retry write a record again.
	NoIdempotence bool
	// Options override the fields above, and the short timers that a built-in client has by default.
	Options []kgo.Opt
}

// Validate implements Part.
func (p Producer) Validate() error {
	problems := []error{notNegative("Producer", map[string]int{
		"Rate": p.Rate, "Concurrency": p.Concurrency, "Size": p.Size, "Keys": p.Keys, "Patience": cmp.Compare(p.Patience, 0),
	})}
	if valid := []string{string(AcksAll), string(AcksLeader), string(AcksNone)}; p.Acks != "" && !slices.Contains(valid, string(p.Acks)) {
		problems = append(problems, errmsg.Unknown("acks", string(p.Acks), valid))
	}
	if p.Publish != nil && p.Send != nil {
		problems = append(problems, errors.New("a Producer has both Publish and Send; keep one"))
	}
	if (p.Publish != nil || p.Send != nil) && (p.Acks != "" || p.NoIdempotence || len(p.Options) > 0) {
		problems = append(problems, errors.New("your own producer would ignore Acks, NoIdempotence and Options; set them on its client"))
	}
	return errors.Join(problems...)
}
