// Package tap owns the brokers' advertised client ports and relays each connection to its link.
// It lives as long as the cluster, so addresses survive every restart.
package tap

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
)

// Dialer connects to the link that serves a broker's clients on the host, or those in containers.
type Dialer func(ctx context.Context, node int, fromContainer bool) (net.Conn, error)

// Mode is how a port treats connections while a fault is in force.
type Mode struct {
	// Refuse makes the kernel refuse new connections.
	Refuse bool
	// Reset passes the end of a connection on as an RST.
	Reset bool
}

// Tap is the set of client ports.
type Tap struct {
	dial    Dialer
	alive   context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	ports map[int]*port
}

// New returns a tap with no ports.
func New(dial Dialer) *Tap {
	alive, end := context.WithCancel(context.Background())
	return &Tap{dial: dial, alive: alive, end: end, ports: map[int]*port{}}
}

// Open gives a broker a loopback port, and returns its address.
func (t *Tap) Open(node int) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	opened, err := reservePort(t.alive)
	if err != nil {
		return "", err
	}
	t.ports[node] = opened
	t.serve(node, opened.listener)
	return opened.address, nil
}

// Set changes how a broker's port treats connections.
func (t *Tap) Set(node int, mode Mode) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.ports[node]
	if p == nil || t.alive.Err() != nil {
		return nil
	}
	p.mode = mode
	switch {
	case mode.Refuse:
		p.stopListening()
	case p.listener == nil:
		if err := p.listen(t.alive); err != nil {
			return err
		}
		t.serve(node, p.listener)
	}
	return nil
}

func (t *Tap) serve(node int, listener net.Listener) {
	t.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err == nil {
				t.workers.Go(func() { t.relay(node, client, false) })
			}
		}
	})
}

// Enter relays a connection from a container, and returns when it has ended.
func (t *Tap) Enter(node int, client net.Conn) { t.relay(node, client, true) }

func (t *Tap) relay(node int, client net.Conn, fromContainer bool) {
	link, err := t.dial(t.alive, node, fromContainer)
	if err != nil {
		reset(client)
		return
	}
	defer context.AfterFunc(t.alive, func() {
		reset(client)
		reset(link)
	})()
	var requests sync.WaitGroup
	requests.Go(func() {
		_, _ = io.Copy(link, client)
		_ = link.Close()
	})
	answered, err := io.Copy(client, link)
	// The way to a sidecar turns every end into a plain close, so the cause is inferred.
	if mode := t.mode(node); err != nil || answered == 0 || mode.Reset || mode.Refuse {
		reset(client)
	}
	_ = client.Close()
	requests.Wait()
}

func (t *Tap) mode(node int) Mode {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.ports[node]; p != nil {
		return p.mode
	}
	return Mode{}
}

func reset(connection net.Conn) {
	if socket, ok := connection.(*net.TCPConn); ok {
		_ = socket.SetLinger(0)
	}
	_ = connection.Close()
}

// Close ends every connection and gives up the ports.
func (t *Tap) Close() {
	t.mu.Lock()
	t.end()
	for _, p := range t.ports {
		p.release()
	}
	t.mu.Unlock()
	t.workers.Wait()
}
