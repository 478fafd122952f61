// Package serve is the far end of the protocol in kraftchaos's internal/test/driver, on standard input and output.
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

// Library is what a program does with its client library.
type Library struct {
	Producer func(Settings) (Send, error)
	// Consume runs a member of a group, from the topic's beginning, until ctx ends.
	Consume func(ctx context.Context, settings Settings, topic string, seen Sink) error
}

// Send hands a record to a producer, which calls done once. An offset that is not known is -1.
type Send func(ctx context.Context, topic string, key, value []byte, done Done)

// Done is told the outcome of a send.
type Done func(partition int32, offset int64, err error)

// Sink is told what a consumer does. It is the id of the call.
type Sink string

// Processed says that the application is done with a record.
func (s Sink) Processed(partition int32, offset int64, key, value []byte) {
	say(string(s), "record", fmt.Sprintf("%d %d %x %x", partition, offset, key, value))
}

// Main serves one client until standard input ends.
func Main(library Library) {
	s := &server{library: library, cancels: map[string]context.CancelFunc{}}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		call := strings.Split(lines.Text(), "\t")
		if err := s.perform(call[0], call[1], call[2:]); err != nil {
			end(call[0], "", err)
		}
	}
}

type server struct {
	library  Library
	settings Settings
	send     Send
	// cancels is by the id of a send. That of the consumer has the id "".
	cancels map[string]context.CancelFunc
}

func (s *server) perform(id, verb string, arguments []string) (err error) {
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
		go func() { end(id, "", s.library.Consume(ctx, s.settings, arguments[0], Sink(id))) }()
		return nil
	case "cancel", "stop":
		if cancel := s.cancels[strings.Join(arguments, "")]; cancel != nil {
			cancel()
		}
	default:
		err = fmt.Errorf("this program does not know the call %q", verb)
	}
	end(id, "", err)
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
		end(id, fmt.Sprintf("%d %d", partition, offset), err)
	})
	return nil
}

func end(id, result string, err error) {
	if err != nil {
		say(id, "failed", strings.Join(strings.Fields(err.Error()), " "))
	} else {
		say(id, "ok", result)
	}
}

// say needs no lock, as a file's writes do not interleave.
func say(id, kind, text string) { fmt.Printf("%s\t%s\t%s\n", id, kind, text) }
