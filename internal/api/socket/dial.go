package socket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"time"
)

// ErrNotFound means that no running process holds a name.
var ErrNotFound = errors.New("nothing is running under that name")

const (
	accepted    = "ok"
	longestLine = 256
	// greetingTime bounds the first two lines, for a peer that was suspended.
	greetingTime = 30 * time.Second
)

// Dial connects to the handler that the holder of a name has for a purpose.
func Dial(ctx context.Context, name, purpose string) (net.Conn, error) {
	path, err := pathOf(name)
	if err != nil {
		return nil, err
	}
	conn, err := connect(ctx, path)
	if err == nil {
		if err = greet(ctx, conn, purpose); err == nil {
			return conn, nil
		}
		_ = conn.Close()
	}
	return nil, fmt.Errorf("reach %q: %w", name, err)
}

func connect(ctx context.Context, path string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errRefused) {
		return nil, ErrNotFound
	}
	return conn, err
}

// isHeld errs towards yes, so that a living owner never loses its name.
func isHeld(ctx context.Context, path string) bool {
	conn, err := connect(ctx, path)
	if err == nil {
		_ = conn.Close()
	}
	return !errors.Is(err, ErrNotFound)
}

func greet(ctx context.Context, conn net.Conn, purpose string) error {
	_ = conn.SetDeadline(time.Now().Add(greetingTime))
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, err := io.WriteString(conn, purpose+"\n")
	answer := ""
	if err == nil {
		answer, err = readLine(conn)
	}
	switch {
	case !stop():
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("it does not answer: %w", err)
	case answer != accepted:
		return errors.New(answer)
	}
	return conn.SetDeadline(time.Time{})
}

// readLine reads byte by byte, to leave what follows for the handler.
func readLine(conn net.Conn) (string, error) {
	var line []byte
	for next := make([]byte, 1); len(line) < longestLine; line = append(line, next[0]) {
		if _, err := io.ReadFull(conn, next); err != nil {
			return "", err
		}
		if next[0] == '\n' {
			return string(line), nil
		}
	}
	return "", errors.New("the first line is too long")
}
