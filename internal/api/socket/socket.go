// Package socket lets the processes of one user find each other by name, through Unix sockets in a private folder.
package socket

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

var (
	// ErrNotFound means that no process listens under a name.
	ErrNotFound = errors.New("nothing is running under that name")
	// ErrInUse means that a process already listens under a name.
	ErrInUse = errors.New("a running process holds that name")
)

// Listen listens under a name, replacing a socket that a dead process left. Closing the listener frees the name.
func Listen(ctx context.Context, name string) (net.Listener, error) {
	path, err := pathOf(name)
	if err != nil {
		return nil, err
	}
	unlock, err := lock(ctx, filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer unlock()
	if inUse(ctx, path) {
		return nil, ErrInUse
	}
	if err := remove(path); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Dial connects to the process that listens under a name.
func Dial(ctx context.Context, name string) (net.Conn, error) {
	path, err := pathOf(name)
	if err != nil {
		return nil, err
	}
	return dial(ctx, path)
}

func dial(ctx context.Context, path string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errRefused) {
		return nil, ErrNotFound
	}
	return conn, err
}

// inUse returns true when in doubt, so that a running process never loses its name.
func inUse(ctx context.Context, path string) bool {
	conn, err := dial(ctx, path)
	if err == nil {
		_ = conn.Close()
	}
	return !errors.Is(err, ErrNotFound)
}
