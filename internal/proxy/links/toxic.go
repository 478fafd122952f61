package links

import (
	"math/rand/v2"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/Shopify/toxiproxy/v2/toxics"
)

const (
	toxicType = "kraftchaos"
	// maxHeldBytes plays the part of a TCP window: beyond it the sender blocks.
	maxHeldBytes = 4 << 20
	// sliceGap keeps the receiver from reading several slices at once.
	sliceGap = 200 * time.Microsecond
	// rateSteps is how many writes a second a limited stream is cut into.
	rateSteps = 50
)

func init() { toxics.Register(toxicType, new(switchToxic)) }

// switchToxic is the one toxic on each direction of a link. It is never updated
// or removed, as toxiproxy can hang on that; the way's condition switches it.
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
	<-p.outletClosed
}

// packet is one read from the source. One with no data is the end of the stream.
type packet struct {
	data    []byte
	arrived time.Time
	// luck, from -1 to 1, is this packet's share of the jitter.
	luck float64
}

// pipe is one direction of one connection.
type pipe struct {
	way          *way
	connection   *connection
	outletClosed chan struct{}
	done         func()

	queue     []packet
	heldBytes int
	// holed is whether a blackhole swallowed part of the stream.
	holed bool
	// pacedUntil is when the next piece may leave, as worked out under pacedBy.
	pacedUntil time.Time
	pacedBy    *condition
}

func newPipe(w *way, c *connection, done func()) *pipe {
	return &pipe{way: w, connection: c, outletClosed: make(chan struct{}), done: done}
}

// forward passes packets on, as the condition allows, until the stream or the connection ends.
func (p *pipe) forward(stub *toxics.ToxicStub) {
	source := stub.Input
	for {
		now := p.way.condition.Load()
		if p.holed && !now.blocks() {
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
		case <-p.outletClosed:
			return
		case <-p.connection.alive.Done():
			return
		}
	}
}

func (p *pipe) receive(chunk *stream.StreamChunk) {
	now := p.way.condition.Load()
	now.countTraffic()
	p.way.lastCarried.Store(chunk.Timestamp.UnixNano())
	if p.holed = p.holed || now.Blackhole; p.holed {
		return
	}
	p.queue = append(p.queue, packet{data: chunk.Data, arrived: chunk.Timestamp, luck: 2*rand.Float64() - 1})
	p.heldBytes += len(chunk.Data)
}

// nextPiece returns the bytes to send next, and how long they must still wait. Times
// follow from the present condition, so lifting a delay releases what it held.
func (p *pipe) nextPiece(now *condition) ([]byte, time.Duration) {
	head := p.queue[0]
	if wait := time.Until(head.arrived.Add(now.Delay + time.Duration(head.luck*float64(now.Jitter)))); wait > 0 {
		return nil, wait
	}
	if head.data == nil || now.BytesPerSecond == 0 && now.SliceBytes == 0 {
		return head.data, 0
	}
	size := tighter(len(head.data), now.SliceBytes)
	if now.BytesPerSecond > 0 {
		size = min(size, max(now.BytesPerSecond/rateSteps, 1))
	}
	if p.pacedBy != now {
		p.pacedBy, p.pacedUntil = now, time.Time{}
		if now.SliceBytes > 0 {
			p.pacedUntil = time.Now().Add(sliceGap)
		}
		if now.BytesPerSecond > 0 {
			p.pacedUntil = later(p.pacedUntil, p.way.reserve(size, now.BytesPerSecond))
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
