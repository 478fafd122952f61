// Package serve implements the program's side of the protocol in kraftchaos's internal/test/driver, on standard input and output.
package serve

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"
)

// Library adapts one client library.
type Library struct {
	Producer func(Settings) (Send, error)
	// Consume runs a member of a group, from the topic's beginning, until ctx ends.
	Consume func(ctx context.Context, settings Settings, topic string, seen Sink) error
}

// Send passes a record to a producer, which calls done once. An unknown offset is -1.
type Send func(ctx context.Context, topic string, key, value []byte, done Done)

// Done receives the outcome of a send.
type Done func(partition int32, offset int64, err error)

// Sink reports a consumer's records to the test. Its value is the id of the consume call.
type Sink string

// Processed reports that the application is done with a record.
func (s Sink) Processed(partition int32, offset int64, key, value []byte) {
	reply(string(s), "record", fmt.Sprintf("%d %d %x %x", partition, offset, key, value))
}

// Main serves one client until standard input ends.
func Main(library Library) {
	s := &server{library: library, cancels: map[string]context.CancelFunc{}}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		call := strings.Split(lines.Text(), "\t")
		if err := s.execute(call[0], call[1], call[2:]); err != nil {
			finish(call[0], "", err)
		}
	}
}

type server struct {
	library  Library
	settings Settings
	send     Send
	// cancels is keyed by the id of a send. The consumer's key is "".
	cancels map[string]context.CancelFunc
}

func (s *server) execute(id, verb string, arguments []string) (err error) {
	switch verb {
	case "open":
		s.settings = Settings{}
		for _, pair := range arguments[1:] {
			name, value, _ := strings.Cut(pair, "=")
			s.settings[name] = value
		}
		if arguments[0] == "producer" {
			s.send, err = s.library.Producer(s.settings)
		}
	case "send":
		return s.beginSend(id, arguments)
	case "consume":
		ctx := s.cancellable("")
		go func() { finish(id, "", s.library.Consume(ctx, s.settings, arguments[0], Sink(id))) }()
		return nil
	case "cancel", "stop":
		if cancel := s.cancels[strings.Join(arguments, "")]; cancel != nil {
			cancel()
		}
	default:
		err = fmt.Errorf("this program does not know the call %q", verb)
	}
	finish(id, "", err)
	return nil
}

func (s *server) cancellable(id string) (ctx context.Context) {
	ctx, s.cancels[id] = context.WithCancel(context.Background())
	return ctx
}

func (s *server) beginSend(id string, arguments []string) error {
	if arguments[1] != "-1" {
		return errors.New("this program leaves the partition to its library")
	}
	key, keyErr := hex.DecodeString(arguments[2])
	value, valueErr := hex.DecodeString(arguments[3])
	if err := errors.Join(keyErr, valueErr); err != nil {
		return err
	}
	if len(key) == 0 {
		key = nil
	}
	s.send(s.cancellable(id), arguments[0], key, value, func(partition int32, offset int64, err error) {
		finish(id, fmt.Sprintf("%d %d", partition, offset), err)
	})
	return nil
}

func finish(id, result string, err error) {
	if err != nil {
		reply(id, "failed", strings.Join(strings.Fields(err.Error()), " "))
	} else {
		reply(id, "ok", result)
	}
}

// reply needs no lock, as a file's writes do not interleave.
func reply(id, kind, text string) { fmt.Printf("%s\t%s\t%s\n", id, kind, text) }
