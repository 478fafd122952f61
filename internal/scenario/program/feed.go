package program

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"sync/atomic"
)

// Feed forwards an input, line by line, to one program after another. It reads nothing until the first one starts.
//
// It exists so that a program's input can be closed before SIGTERM. A filter such as kcat
// then flushes and succeeds, whereas the signal would catch it in the middle of a record.
type Feed struct {
	start func()
	lines chan []byte
}

// NewFeed returns a Feed that reads from input.
func NewFeed(input io.Reader) *Feed {
	f := &Feed{lines: make(chan []byte)}
	f.start = sync.OnceFunc(func() { go f.read(input) })
	return f
}

func (f *Feed) read(input io.Reader) {
	defer close(f.lines)
	for reader := bufio.NewReader(input); ; {
		line, err := reader.ReadSlice('\n')
		if len(line) > 0 {
			f.lines <- bytes.Clone(line)
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

// attach connects the feed to a command. end closes the command's input, and reports whether any was sent.
func (f *Feed) attach(command *exec.Cmd) (end func() (fed bool), err error) {
	if f == nil {
		return func() bool { return false }, nil
	}
	pipe, err := command.StdinPipe()
	if err != nil {
		return nil, fmt.Errorf("start the program: %w", err)
	}
	f.start()
	ended := make(chan struct{})
	var fed atomic.Bool
	go func() {
		defer pipe.Close() // The program's exit closes it too, which unblocks a pending write.
		for !closed(ended) {
			select {
			case <-ended:
			case line, more := <-f.lines:
				if !more {
					return
				}
				fed.Store(true)
				if _, err := pipe.Write(line); err != nil {
					return
				}
			}
		}
	}()
	return func() bool {
		close(ended)
		return fed.Load()
	}, nil
}
