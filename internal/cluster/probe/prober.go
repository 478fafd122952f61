// Package probe sends Kafka requests directly to one node. It bypasses the links, so network faults do not affect it.
package probe

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
)

// requestTimeout stops one unresponsive node from using up the caller's whole timeout.
const requestTimeout = 10 * time.Second

// Address is one role of one node.
type Address struct {
	Node     int
	Listener kraft.Listener
}

// Broker addresses a node's broker role.
func Broker(node int) Address { return Address{node, kraft.ObserverListener} }

// Controller addresses a node's controller role.
func Controller(node int) Address { return Address{node, kraft.ControllerListener} }

// Prober is a pool of clients. Each request gets its own client, so it never queues behind a request that hangs.
type Prober struct {
	dial func(context.Context, Address) (net.Conn, error)

	mu   sync.Mutex
	idle map[Address][]*kgo.Client // nil once closed
}

// New returns a prober that connects through dial.
func New(dial func(context.Context, Address) (net.Conn, error)) *Prober {
	return &Prober{dial: dial, idle: map[Address][]*kgo.Client{}}
}

// Ask sends a request to exactly one node, with no routing. If an old connection fails, it sends the request again.
func Ask[Response kmsg.Response](ctx context.Context, p *Prober, at Address, request kmsg.Request) (Response, error) {
	return ask[Response](ctx, p, at, request, true)
}

// AskOnce is Ask for a request that changes something. It never sends the request again.
func AskOnce[Response kmsg.Response](ctx context.Context, p *Prober, at Address, request kmsg.Request) (Response, error) {
	return ask[Response](ctx, p, at, request, false)
}

func ask[Response kmsg.Response](ctx context.Context, p *Prober, at Address, request kmsg.Request, resend bool) (Response, error) {
	response, err := p.roundTrip(ctx, at, request, resend)
	if err != nil {
		var none Response
		return none, fmt.Errorf("node %d does not answer %s: %w", at.Node, kmsg.NameForKey(request.Key()), err)
	}
	return response.(Response), nil
}

func (p *Prober) roundTrip(ctx context.Context, at Address, request kmsg.Request, resend bool) (kmsg.Response, error) {
	ctx, cancel := await.Within(ctx, requestTimeout)
	defer cancel()
	if client := p.take(at); client != nil {
		// The node may have restarted since this client was last used, so retry a failure with a new client.
		if response, err := p.send(ctx, at, client, request); err == nil || !resend || ctx.Err() != nil {
			return response, err
		}
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(at.Listener.Advertised(at.Node)),
		kgo.ClientID("kraftchaos-observer"),
		kgo.DisableClientMetrics(),
		kgo.Dialer(func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx, at) }),
	)
	if err != nil {
		return nil, err
	}
	return p.send(ctx, at, client, request)
}

func (p *Prober) send(ctx context.Context, at Address, client *kgo.Client, request kmsg.Request) (kmsg.Response, error) {
	response, err := client.SeedBrokers()[0].Request(ctx, request)
	if err != nil || !p.put(at, client) {
		client.Close()
	}
	return response, err
}

func (p *Prober) take(at Address) *kgo.Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	clients := p.idle[at]
	if len(clients) == 0 {
		return nil
	}
	p.idle[at] = clients[1:]
	return clients[0]
}

func (p *Prober) put(at Address, client *kgo.Client) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle != nil {
		p.idle[at] = append(p.idle[at], client)
	}
	return p.idle != nil
}

// Close closes the idle clients. A client that is in use is closed when its request ends.
func (p *Prober) Close() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, clients := range idle {
		for _, client := range clients {
			client.Close()
		}
	}
}
