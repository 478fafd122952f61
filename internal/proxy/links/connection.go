package links

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// connection is the pair of sockets that a link joins.
type connection struct {
	source *net.TCPConn
	alive  context.Context
	cancel context.CancelFunc

	mu          sync.Mutex
	destination *net.TCPConn // nil until dialled
}

func newConnection(source *net.TCPConn) *connection {
	alive, cancel := context.WithCancel(context.Background())
	return &connection{source: source, alive: alive, cancel: cancel}
}

func (c *connection) dial(address string) error {
	dialled, err := new(net.Dialer).DialContext(c.alive, "tcp4", address)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.destination = dialled.(*net.TCPConn)
	return c.alive.Err()
}

// reset sends both peers an RST.
func (c *connection) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	sockets := []*net.TCPConn{c.source}
	if c.destination != nil {
		sockets = append(sockets, c.destination)
	}
	// Set both before closing either: once one socket closes, its pipeline may close the other.
	for _, socket := range sockets {
		_ = socket.SetLinger(0)
	}
	for _, socket := range sockets {
		_ = socket.Close()
	}
	c.cancel()
}

// readUntil collects up to limit bytes from the source until either channel closes.
// It fails if the source closes first.
func (c *connection) readUntil(a, b <-chan struct{}, limit int) ([]byte, error) {
	interrupted := make(chan struct{})
	go func() {
		select {
		case <-a:
		case <-b:
		case <-c.alive.Done():
		}
		_ = c.source.SetReadDeadline(time.Now())
		close(interrupted)
	}()
	read, err := io.ReadAll(io.LimitReader(c.source, int64(limit)))
	if len(read) < limit && !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, io.ErrUnexpectedEOF
	}
	<-interrupted
	return read, c.source.SetReadDeadline(time.Time{})
}
