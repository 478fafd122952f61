// Package driver runs a Kafka client in another process as a workload, through the public packages.
//
// The protocol has one line for each call, "ID VERB ARGUMENT...", and for each answer, "ID KIND TEXT", with tabs
// between the fields. A call ends with the kind ok or failed. Keys and values are in hexadecimal, and an empty key means no key.
//
//	open ROLE NAME=VALUE...           creates a producer, a consumer or an admin client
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

// Role is the type of a client.
type Role string

// The roles.
const (
	Producer Role = "producer"
	Consumer Role = "consumer"
	Admin    Role = "admin"
)

// Settings configure a client. Each driver program defines its own names.
type Settings map[string]string

// ParseSettings parses "name=value" pairs. A later pair overrides an earlier one.
func ParseSettings(pairs ...string) Settings {
	settings := Settings{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		settings[name] = value
	}
	return settings
}

// AnyPartition leaves the choice of a partition to the client.
const AnyPartition = -1

// ErrDisconnected is returned by every call that is pending or made after the connection ends.
var ErrDisconnected = errors.New("the client's program has disconnected")

// Client is one client in another process. It is safe for concurrent use.
type Client struct {
	connection io.ReadWriteCloser

	mu     sync.Mutex
	lastID int
	// pending is nil once the connection has ended.
	pending map[string]call
}

type call struct {
	// progress receives every answer but the last.
	progress func(kind, text string)
	done     func(result string, err error)
}

// Open asks the program at the other end of the connection to create a client.
func Open(ctx context.Context, connection io.ReadWriteCloser, role Role, settings Settings) (*Client, error) {
	c := &Client{connection: connection, pending: map[string]call{}}
	go c.readAnswers()
	fields := []string{"open", string(role)}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fields = append(fields, name+"="+settings[name])
	}
	if _, err := c.request(ctx, fields...); err != nil {
		c.Close()
		return nil, fmt.Errorf("open a %s: %w", role, err)
	}
	return c, nil
}

// Close stops the client at once, and discards any unsent records.
func (c *Client) Close() { _ = c.connection.Close() }

func (c *Client) readAnswers() {
	for lines := bufio.NewReader(c.connection); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		id, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		kind, text, _ := strings.Cut(rest, "\t")
		c.mu.Lock()
		waiting, known := c.pending[id]
		if kind == "ok" || kind == "failed" {
			delete(c.pending, id)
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
	abandoned := c.pending
	c.pending = nil
	c.mu.Unlock()
	for _, waiting := range abandoned {
		waiting.done("", ErrDisconnected)
	}
}

func (c *Client) startCall(waiting call, fields ...string) (id string) {
	if i := slices.IndexFunc(fields, func(word string) bool { return strings.ContainsAny(word, "\t\r\n") }); i >= 0 {
		waiting.done("", fmt.Errorf("%q contains a tab or a line break, which the protocol cannot carry", fields[i]))
		return ""
	}
	c.mu.Lock()
	c.lastID++
	id, closed := strconv.Itoa(c.lastID), c.pending == nil
	if !closed {
		c.pending[id] = waiting
	}
	c.mu.Unlock()
	if closed {
		waiting.done("", ErrDisconnected)
	} else if _, err := io.WriteString(c.connection, id+"\t"+strings.Join(fields, "\t")+"\n"); err != nil {
		c.Close()
	}
	return id
}

func (c *Client) notify(fields ...string) { c.startCall(call{done: func(string, error) {}}, fields...) }

func (c *Client) request(ctx context.Context, fields ...string) (string, error) {
	var result string
	ended := make(chan error, 1)
	c.startCall(call{done: func(text string, err error) {
		result = text
		ended <- err
	}}, fields...)
	select {
	case err := <-ended:
		return result, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// Send passes a record to the producer, and calls done with the result. cancel cancels the send's context, if the client uses contexts.
func (c *Client) Send(topic string, partition int, record workload.Record, done func(*history.Position, error)) (cancel func()) {
	id := c.startCall(call{done: func(result string, err error) {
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
	return func() { c.notify("cancel", id) }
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

// Sender returns a workload.Send that sends to topic through this producer.
func (c *Client) Sender(topic string) workload.Send {
	return func(_ context.Context, record workload.Record, done func(*history.Position, error)) {
		c.Send(topic, AnyPartition, record, done)
	}
}

// Consume runs a consumer until ctx ends and it has left its group, and then closes it.
func (c *Client) Consume(ctx context.Context, topic string, seen workload.Sink) error {
	defer c.Close()
	ended := make(chan error, 1)
	c.startCall(call{
		progress: func(kind, text string) { report(seen, kind, text) },
		done:     func(_ string, err error) { ended <- err },
	}, "consume", topic)
	defer context.AfterFunc(ctx, func() { c.notify("stop") })()
	return <-ended
}

func report(seen workload.Sink, kind, text string) {
	var at history.Position
	_, _ = fmt.Sscan(text, &at.Partition, &at.Offset)
	switch fields := strings.Split(text, " "); {
	case kind == "committed":
		seen.Committed(at)
	case kind == "record" && len(fields) == 4:
		key, _ := hex.DecodeString(fields[2])
		value, _ := hex.DecodeString(fields[3])
		seen.ProcessedAt(workload.Record{Key: key, Value: value}, at)
	}
}

// Leaders returns the leader of each of a topic's partitions, according to the client.
func (c *Client) Leaders(ctx context.Context, topic string) (leaders []int, err error) {
	result, err := c.request(ctx, "leaders", topic)
	for word := range strings.FieldsSeq(result) {
		leader, _ := strconv.Atoi(word)
		leaders = append(leaders, leader)
	}
	return leaders, err
}

// Default returns the default value of a producer setting.
func (c *Client) Default(ctx context.Context, setting string) (string, error) {
	return c.request(ctx, "default", setting)
}
