package links

import (
	"io"
	"math/rand/v2"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/Shopify/toxiproxy/v2/toxics"
)

const (
	// maxHeldBytes acts as a TCP window: beyond it the sender blocks.
	maxHeldBytes = 4 << 20
	// sliceGap keeps the receiver from reading several slices at once.
	sliceGap = 200 * time.Microsecond
	// rateSteps is how many writes a second a limited stream is cut into.
	rateSteps = 50
)

// run copies a stream through a toxiproxy pipeline whose only toxic is p. It does not use toxiproxy's
// root package, which would add a web server's and Prometheus' modules to every user's go.mod.
func (p *pipe) run(from io.Reader, to io.WriteCloser) {
	input, output := make(chan *stream.StreamChunk), make(chan *stream.StreamChunk)
	go func() {
		defer close(input)
		_, _ = io.Copy(stream.NewChanWriter(input), from)
	}()
	go func() {
		defer close(p.sinkClosed)
		defer to.Close()
		_, _ = io.Copy(to, stream.NewChanReader(output))
	}()
	toxics.NewToxicStub(input, output).Run(&toxics.ToxicWrapper{Toxic: p, Toxicity: 1})
}

// Pipe implements toxics.Toxic. The toxic is never updated or removed, as toxiproxy can
// hang on that; the direction's condition switches it.
func (p *pipe) Pipe(stub *toxics.ToxicStub) {
	p.forward(stub)
	stub.Close()
	// The reader blocks unless it is drained.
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
	// sinkClosed is closed once nothing reads the pipeline, as after a failed write.
	sinkClosed chan struct{}

	queue     []packet
	heldBytes int
	// lostBytes is true once a blackhole has discarded part of the stream.
	lostBytes bool
	// pacedUntil is when the next piece may be sent. It is valid only for the condition pacedBy.
	pacedUntil time.Time
	pacedBy    *condition
}

func newPipe(d *direction, c *connection) *pipe {
	return &pipe{direction: d, connection: c, sinkClosed: make(chan struct{})}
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
