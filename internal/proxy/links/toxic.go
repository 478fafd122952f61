package links

import (
	"math/rand/v2"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/Shopify/toxiproxy/v2/toxics"
)

const (
	toxicType = "kraftchaos"
	// maxHeldBytes acts as a TCP window: beyond it the sender blocks.
	maxHeldBytes = 4 << 20
	// sliceGap keeps the receiver from reading several slices at once.
	sliceGap = 200 * time.Microsecond
	// rateSteps is how many writes a second a limited stream is cut into.
	rateSteps = 50
)

func init() { toxics.Register(toxicType, new(switchToxic)) }

// switchToxic is the one toxic on each direction of a link. It is never updated
// or removed, as toxiproxy can hang on that; the direction's condition switches it.
type switchToxic struct {
	next *pipe
}

// NewState implements toxics.StatefulToxic.
func (t *switchToxic) NewState() any {
	p := t.next
	t.next = nil
	return p
}

// Pipe implements toxics.Toxic.
func (*switchToxic) Pipe(stub *toxics.ToxicStub) {
	p := stub.State.(*pipe)
	defer p.done()
	p.forward(stub)
	stub.Close()
	// The stages before this one block unless they are drained.
	for range stub.Input {
	}
	<-p.sinkClosed
}

// packet is one read from the source. A packet without data marks the end of the stream.
type packet struct {
	data    []byte
	arrived time.Time
	// jitterFactor, from -1 to 1, scales the jitter for this packet.
	jitterFactor float64
}

// pipe is one direction of one connection.
type pipe struct {
	direction  *direction
	connection *connection
	sinkClosed chan struct{}
	done       func()

	queue     []packet
	heldBytes int
	// lostBytes is true once a blackhole has discarded part of the stream.
	lostBytes bool
	// pacedUntil is when the next piece may be sent. It is valid only for the condition pacedBy.
	pacedUntil time.Time
	pacedBy    *condition
}

func newPipe(d *direction, c *connection, done func()) *pipe {
	return &pipe{direction: d, connection: c, sinkClosed: make(chan struct{}), done: done}
}

// forward passes packets on, as the condition allows, until the stream or the connection ends.
func (p *pipe) forward(stub *toxics.ToxicStub) {
	source := stub.Input
	for {
		now := p.direction.condition.Load()
		if p.lostBytes && !now.blocks() {
			p.connection.reset()
			return
		}
		var (
			output chan<- *stream.StreamChunk
			piece  *stream.StreamChunk
			due    <-chan time.Time
		)
		if len(p.queue) > 0 && !now.blocks() {
			data, wait := p.nextPiece(now)
			switch {
			case wait > 0:
				due = time.After(wait)
			case data == nil:
				return
			default:
				output, piece = stub.Output, &stream.StreamChunk{Data: data}
			}
		}
		input := source
		if p.heldBytes >= maxHeldBytes {
			input = nil
		}
		select {
		case chunk, open := <-input:
			if !open {
				source = nil
				p.queue = append(p.queue, packet{arrived: time.Now()})
			} else if len(chunk.Data) > 0 {
				p.receive(chunk)
			}
		case output <- piece:
			p.sent(len(piece.Data))
		case <-due:
		case <-now.outdated:
		case <-p.sinkClosed:
			return
		case <-p.connection.alive.Done():
			return
		}
	}
}

func (p *pipe) receive(chunk *stream.StreamChunk) {
	now := p.direction.condition.Load()
	now.countTraffic()
	p.direction.lastActive.Store(chunk.Timestamp.UnixNano())
	if p.lostBytes = p.lostBytes || now.Blackhole; p.lostBytes {
		return
	}
	p.queue = append(p.queue, packet{data: chunk.Data, arrived: chunk.Timestamp, jitterFactor: 2*rand.Float64() - 1})
	p.heldBytes += len(chunk.Data)
}

// nextPiece returns the bytes to send next, and how long they must still wait. Times
// are computed from the current condition, so lifting a delay releases the delayed bytes.
func (p *pipe) nextPiece(now *condition) ([]byte, time.Duration) {
	head := p.queue[0]
	if wait := time.Until(head.arrived.Add(now.Delay + time.Duration(head.jitterFactor*float64(now.Jitter)))); wait > 0 {
		return nil, wait
	}
	if head.data == nil || now.BytesPerSecond == 0 && now.SliceBytes == 0 {
		return head.data, 0
	}
	size := lowerLimit(len(head.data), now.SliceBytes)
	if now.BytesPerSecond > 0 {
		size = min(size, max(now.BytesPerSecond/rateSteps, 1))
	}
	if p.pacedBy != now {
		p.pacedBy, p.pacedUntil = now, time.Time{}
		if now.SliceBytes > 0 {
			p.pacedUntil = time.Now().Add(sliceGap)
		}
		if now.BytesPerSecond > 0 {
			p.pacedUntil = later(p.pacedUntil, p.direction.reserve(size, now.BytesPerSecond))
		}
	}
	return head.data[:size], time.Until(p.pacedUntil)
}

func (p *pipe) sent(size int) {
	p.heldBytes -= size
	p.pacedBy = nil
	if p.queue[0].data = p.queue[0].data[size:]; len(p.queue[0].data) == 0 {
		p.queue[0] = packet{}
		p.queue = p.queue[1:]
	}
}
