package workload

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Consume runs your own consumer until ctx ends, and tells seen what it does. If it returns
// earlier it is called again, as a service that crashed is restarted. It must start at the topic's beginning.
type Consume func(ctx context.Context, seen Sink) error

// Sink records what a consumer does. It is safe for concurrent use.
type Sink interface {
	// Processed says that the application is done with a record.
	Processed(record Record)
	// ProcessedAt also says where it was read, which lets the checks find rewinds and offsets that held two records.
	ProcessedAt(record Record, at history.Position)
	// Committed says that a commit was acknowledged. Its offset is that of the next record to read.
	Committed(next history.Position)
}

// Protocol is how a group's members share a topic.
type Protocol string

// The protocols.
const (
	Classic Protocol = "classic"
	// NextGeneration is the group protocol of KIP-848, which Kafka's settings call "consumer".
	NextGeneration Protocol = "consumer"
	// Share is a share group, which needs Kafka 4.2.
	Share Protocol = "share"
)

// Consumer is a group that reads the topic from its beginning. The zero value is one franz-go
// member that reads committed records, and commits after it has processed them.
type Consumer struct {
	// Consume is your own consumer. Without it the built-in one runs.
	Consume Consume
	// Group is unique by default.
	Group string
	// Members is how many run side by side. The default is 1.
	Members int
	// Protocol is Classic by default. With Consume it only tells the checks what to expect.
	Protocol Protocol

	// ReadUncommitted also reads open and aborted transactions. This field and the next are for the built-in consumer.
	ReadUncommitted bool
	// Options override the fields above, and the short timers that a built-in client has by default.
	Options []kgo.Opt
}

// Validate implements Part.
func (c Consumer) Validate() error {
	problems := []error{notNegative("Consumer", map[string]int{"Members": c.Members})}
	if valid := []string{string(Classic), string(NextGeneration), string(Share)}; c.Protocol != "" && !slices.Contains(valid, string(c.Protocol)) {
		problems = append(problems, errmsg.Unknown("protocol", string(c.Protocol), valid))
	}
	if c.Consume != nil && (c.ReadUncommitted || len(c.Options) > 0) {
		problems = append(problems, errors.New("your own consumer would ignore ReadUncommitted and Options; set them on its client"))
	}
	return errors.Join(problems...)
}

// Transform copies each record into another topic. The built-in one is a franz-go
// consume-transform-produce loop that commits its offsets within each transaction.
type Transform struct {
	// To is the topic to write to. It must exist.
	To string
	// Run is your own loop, which runs until ctx ends and is restarted as a Consume is.
	// Each record that it writes must still show the id of the one that it read.
	Run func(ctx context.Context) error
	// Consumers read To.
	Consumers []Consumer

	// Group is also the transactional id. It is unique by default. This field and those below are for the built-in loop.
	Group string
	// AbortEvery aborts every n-th transaction on purpose, after its records were written.
	AbortEvery int
	// Options override the fields above, and the short timers that a built-in client has by default.
	Options []kgo.Opt
}

// Validate implements Part.
func (t Transform) Validate() error {
	problems := []error{notNegative("Transform", map[string]int{"AbortEvery": t.AbortEvery})}
	if t.To == "" {
		problems = append(problems, errors.New("a Transform has no topic to write to; set To"))
	}
	if t.AbortEvery == 1 {
		problems = append(problems, errors.New("a Transform that aborts every transaction would never get on; set AbortEvery to 2 or more"))
	}
	if t.Run != nil && (t.Group != "" || t.AbortEvery > 0 || len(t.Options) > 0) {
		problems = append(problems, errors.New("your own loop would ignore Group, AbortEvery and Options; set them on its client"))
	}
	for _, consumer := range t.Consumers {
		problems = append(problems, consumer.Validate())
	}
	return errors.Join(problems...)
}
