package links

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/stream"

	"github.com/kraftchaos/kraftchaos/internal/proxy/accept"
)

// link is one toxiproxy proxy. It accepts and dials by itself and hands the
// sockets to toxiproxy's pipelines, because toxiproxy's own accept loop dials
// through a cut, blocks while it dials, and cannot reset an open connection.
type link struct {
	route    Route
	server   *toxiproxy.ApiServer
	proxy    *toxiproxy.Proxy
	workers  *sync.WaitGroup
	up, down *direction
	toxics   map[stream.Direction]*switchToxic

	mu          sync.Mutex
	listener    net.Listener // nil while refusing
	connections map[*connection]struct{}
}

func newLink(server *toxiproxy.ApiServer, route Route, workers *sync.WaitGroup) (*link, error) {
	l := &link{
		route:       route,
		server:      server,
		proxy:       toxiproxy.NewProxy(server, route.Listen, route.Listen, route.Upstream),
		workers:     workers,
		up:          newDirection(route.From, route.To, route.Class, true),
		down:        newDirection(route.To, route.From, route.Class, false),
		toxics:      map[stream.Direction]*switchToxic{},
		connections: map[*connection]struct{}{},
	}
	for _, side := range []stream.Direction{stream.Upstream, stream.Downstream} {
		spec := fmt.Sprintf(`{"type": %q, "stream": %q}`, toxicType, side)
		added, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(spec))
		if err != nil {
			return nil, fmt.Errorf("add the toxic to link %s: %w", route.Listen, err)
		}
		l.toxics[side] = added.Toxic.(*switchToxic)
	}
	return l, nil
}

func (l *link) directions() []*direction { return []*direction{l.up, l.down} }

// applyRules updates the link to match the rules in force.
func (l *link) applyRules(rules []*activeRule) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	up, down := l.up.applyRules(rules), l.down.applyRules(rules)
	if up.Refuse {
		l.stopListening()
	}
	if up.Refuse || up.Reset || down.Reset {
		for open := range l.connections {
			l.countConnection()
			open.reset()
		}
		clear(l.connections)
	}
	if up.Refuse || l.listener != nil {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp4", l.route.Listen)
	if err != nil {
		return fmt.Errorf("open link: %w", err)
	}
	l.listener = listener
	l.workers.Go(func() { accept.Loop(listener, l.admit) })
	return nil
}

func (l *link) countConnection() {
	for _, d := range l.directions() {
		d.condition.Load().countTraffic()
	}
}

func (l *link) stopListening() {
	if l.listener != nil {
		_ = l.listener.Close()
		l.listener = nil
	}
}

func (l *link) admit(source net.Conn) {
	c := newConnection(source.(*net.TCPConn))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener == nil || l.up.condition.Load().Reset || l.down.condition.Load().Reset {
		l.countConnection()
		c.reset()
		return
	}
	l.connections[c] = struct{}{}
	l.workers.Go(func() {
		l.serve(c)
		c.cancel()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.connections, c)
	})
}

func (l *link) serve(c *connection) {
	early, err := l.holdHandshake(c)
	if err == nil {
		err = c.dial(l.route.Upstream)
	}
	if err != nil {
		c.reset()
		return
	}
	var pipes sync.WaitGroup
	pipes.Add(2)
	l.startPipe(stream.Upstream, newPipe(l.up, c, pipes.Done), io.MultiReader(bytes.NewReader(early), c.source), c.destination)
	l.startPipe(stream.Downstream, newPipe(l.down, c, pipes.Done), c.destination, c.source)
	pipes.Wait()
}

func (l *link) startPipe(side stream.Direction, p *pipe, from io.Reader, to *net.TCPConn) {
	// toxiproxy asks the toxic for the connection's state from within StartLink.
	l.mu.Lock()
	defer l.mu.Unlock()
	l.toxics[side].next = p
	l.proxy.Toxics.StartLink(l.server, fmt.Sprintf("%p", p), from, sink{to, p.sinkClosed}, side)
}

// holdHandshake delays dialling the destination for as long as a cut lasts,
// and returns what the source wrote meanwhile. If the source gives
// up first, none of that is delivered: a real handshake would never have completed.
func (l *link) holdHandshake(c *connection) ([]byte, error) {
	var early []byte
	for counted := false; ; counted = true {
		up, down := l.up.condition.Load(), l.down.condition.Load()
		if !up.blocks() && !down.blocks() {
			return early, nil
		}
		if !counted {
			l.countConnection()
		}
		read, err := c.readUntil(up.outdated, down.outdated, maxHeldBytes-len(early))
		if err != nil {
			return nil, err
		}
		early = append(early, read...)
	}
}

func (l *link) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopListening()
	for open := range l.connections {
		open.reset()
	}
}
