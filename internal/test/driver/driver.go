// Package driver turns a client in another process into a workload. It builds on the public packages only.
//
// The protocol has one line for each call, "ID VERB ARGUMENT...", and for each answer, "ID KIND TEXT", with tabs
// between the fields. A call ends with the kind ok or failed. Keys and values are in hexadecimal, and an empty key is none.
//
//	open ROLE NAME=VALUE...           becomes a producer, a consumer or an admin client
//	send TOPIC PARTITION KEY VALUE    ok PARTITION OFFSET; the partition -1 leaves the choice to the client
//	cancel ID                         cancels a send's context, in a client that has one
//	consume TOPIC                     record PARTITION OFFSET KEY VALUE, and committed PARTITION OFFSET, until stop
//	stop                              ends consume, and closes the consumer
//	leaders TOPIC                     ok LEADER...
//	default NAME                      ok VALUE, the default of a producer's setting
package driver

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

// Role is what a client is for.
type Role string

// The roles.
const (
	Producer Role = "producer"
	Consumer Role = "consumer"
	Admin    Role = "admin"
)

// Settings are a client's, by the names that its program knows.
type Settings map[string]string

// AnyPartition leaves the choice of a partition to the client.
const AnyPartition = -1

// ErrGone is the outcome of the calls that were open when the connection ended.
var ErrGone = errors.New("the client's program has gone")

// Client is one client in another process. It is safe for concurrent use.
type Client struct {
	connection io.ReadWriteCloser

	mu     sync.Mutex
	lastID int
	// open is nil once the connection has ended.
	open map[string]call
}

type call struct {
	// progress is told the answers before the last.
	progress func(kind, text string)
	done     func(result string, err error)
}

// Open makes the program at the other end of a connection create a client.
func Open(ctx context.Context, connection io.ReadWriteCloser, role Role, settings Settings) (*Client, error) {
	c := &Client{connection: connection, open: map[string]call{}}
	go c.listen()
	words := []string{"open", string(role)}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		words = append(words, name+"="+settings[name])
	}
	if _, err := c.ask(ctx, words...); err != nil {
		c.Close()
		return nil, fmt.Errorf("open a %s: %w", role, err)
	}
	return c, nil
}

// Close ends the client at once, with whatever it has not sent.
func (c *Client) Close() { _ = c.connection.Close() }

func (c *Client) listen() {
	for lines := bufio.NewReader(c.connection); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		id, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		kind, text, _ := strings.Cut(rest, "\t")
		c.mu.Lock()
		waiting, known := c.open[id]
		if kind == "ok" || kind == "failed" {
			delete(c.open, id)
		}
		c.mu.Unlock()
		switch {
		case !known:
		case kind == "ok":
			waiting.done(text, nil)
		case kind == "failed":
			waiting.done("", errors.New(text))
		case waiting.progress != nil:
			waiting.progress(kind, text)
		}
	}
	c.mu.Lock()
	abandoned := c.open
	c.open = nil
	c.mu.Unlock()
	for _, waiting := range abandoned {
		waiting.done("", ErrGone)
	}
}

func (c *Client) begin(waiting call, words ...string) (id string) {
	if i := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word, "\t\r\n") }); i >= 0 {
		waiting.done("", fmt.Errorf("%q holds a tab or a line break, which the protocol cannot carry", words[i]))
		return ""
	}
	c.mu.Lock()
	c.lastID++
	id, gone := strconv.Itoa(c.lastID), c.open == nil
	if !gone {
		c.open[id] = waiting
	}
	c.mu.Unlock()
	if gone {
		waiting.done("", ErrGone)
	} else if _, err := io.WriteString(c.connection, id+"\t"+strings.Join(words, "\t")+"\n"); err != nil {
		c.Close()
	}
	return id
}

func (c *Client) tell(words ...string) { c.begin(call{done: func(string, error) {}}, words...) }

func (c *Client) ask(ctx context.Context, words ...string) (string, error) {
	var result string
	ended := make(chan error, 1)
	c.begin(call{done: func(text string, err error) {
		result = text
		ended <- err
	}}, words...)
	select {
	case err := <-ended:
		return result, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// Send hands a record to a producer, and calls done with its answer. cancel ends the context of that send, if the client has one.
func (c *Client) Send(topic string, partition int, record workload.Record, done func(*history.Position, error)) (cancel func()) {
	id := c.begin(call{done: func(result string, err error) {
		var at history.Position
		if err == nil {
			_, err = fmt.Sscan(result, &at.Partition, &at.Offset)
		}
		if err != nil || at.Offset < 0 {
			done(nil, err)
		} else {
			done(&at, nil)
		}
	}}, "send", topic, strconv.Itoa(partition), hex.EncodeToString(record.Key), hex.EncodeToString(record.Value))
	return func() { c.tell("cancel", id) }
}

// Publish sends one value, and waits for the answer.
func (c *Client) Publish(ctx context.Context, topic string, partition int, value string) error {
	ended := make(chan error, 1)
	c.Send(topic, partition, workload.Record{Value: []byte(value)}, func(_ *history.Position, err error) { ended <- err })
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Sender returns the producer as a workload's.
func (c *Client) Sender(topic string) workload.Send {
	return func(_ context.Context, record workload.Record, done func(*history.Position, error)) {
		c.Send(topic, AnyPartition, record, done)
	}
}

// Consume runs a consumer until ctx ends and it has left its group, and then closes it.
func (c *Client) Consume(ctx context.Context, topic string, seen workload.Sink) error {
	defer c.Close()
	ended := make(chan error, 1)
	c.begin(call{
		progress: func(kind, text string) { report(seen, kind, text) },
		done:     func(_ string, err error) { ended <- err },
	}, "consume", topic)
	defer context.AfterFunc(ctx, func() { c.tell("stop") })()
	return <-ended
}

func report(seen workload.Sink, kind, text string) {
	var at history.Position
	_, _ = fmt.Sscan(text, &at.Partition, &at.Offset)
	switch words := strings.Split(text, " "); {
	case kind == "committed":
		seen.Committed(at)
	case kind == "record" && len(words) == 4:
		key, _ := hex.DecodeString(words[2])
		value, _ := hex.DecodeString(words[3])
		seen.ProcessedAt(workload.Record{Key: key, Value: value}, at)
	}
}

// Leaders returns the leader of each of a topic's partitions, as the client's own lookup gives them.
func (c *Client) Leaders(ctx context.Context, topic string) (leaders []int, err error) {
	result, err := c.ask(ctx, "leaders", topic)
	for word := range strings.FieldsSeq(result) {
		leader, _ := strconv.Atoi(word)
		leaders = append(leaders, leader)
	}
	return leaders, err
}

// Default returns that of a producer's setting.
func (c *Client) Default(ctx context.Context, setting string) (string, error) {
	return c.ask(ctx, "default", setting)
}
