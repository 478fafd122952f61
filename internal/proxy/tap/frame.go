package tap

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// sizeLength is the length of the number with which every frame begins.
	sizeLength = 4
	// maxRequestBytes is the default of socket.request.max.bytes.
	maxRequestBytes = 100 << 20
	readBufferBytes = 32 << 10
	// maxKeptBytes is the largest buffer that an idle connection keeps.
	maxKeptBytes = 2 << 20
)

// badFrame is a stream that is not Kafka's protocol.
type badFrame string

func (b badFrame) Error() string { return string(b) }

// frameReader cuts a stream into frames.
type frameReader struct {
	source *bufio.Reader
	most   int
	buffer []byte
}

func newRequestReader(source io.Reader) *frameReader {
	return &frameReader{source: bufio.NewReaderSize(source, readBufferBytes), most: maxRequestBytes}
}

func newReplyReader(source io.Reader) *frameReader {
	return &frameReader{source: bufio.NewReaderSize(source, readBufferBytes), most: math.MaxInt32 - sizeLength}
}

// next returns a frame with its size. It is valid until the next call, or for good after releaseBuffer.
func (r *frameReader) next() ([]byte, error) {
	if cap(r.buffer) > maxKeptBytes {
		r.releaseBuffer()
	}
	start, err := r.source.Peek(sizeLength)
	if err != nil {
		return nil, truncated(err, len(start))
	}
	size := int(int32(binary.BigEndian.Uint32(start)))
	if size < 0 || size > r.most {
		return nil, notKafka(start, size)
	}
	size += sizeLength
	// The buffer grows only as bytes arrive, so a false size costs nothing.
	for r.buffer = r.buffer[:0]; len(r.buffer) < size; {
		have := len(r.buffer)
		if have == cap(r.buffer) {
			r.buffer = slices.Grow(r.buffer, min(size-have, max(3*have, readBufferBytes)))
		}
		read, err := io.ReadFull(r.source, r.buffer[have:min(size, cap(r.buffer))])
		if r.buffer = r.buffer[:have+read]; err != nil {
			return nil, truncated(err, len(r.buffer))
		}
	}
	return r.buffer, nil
}

func (r *frameReader) releaseBuffer() { r.buffer = nil }

func truncated(err error, got int) error {
	if got == 0 {
		return err
	}
	return badFrame(fmt.Sprintf("a frame was cut off after %d bytes", got))
}

func notKafka(start []byte, size int) error {
	const tlsHandshake, tlsMajorVersion = 0x16, 3
	switch {
	case start[0] == tlsHandshake && start[1] == tlsMajorVersion:
		return badFrame("the client speaks TLS to a plaintext port")
	case slices.Contains([]string{"GET ", "POST", "PUT ", "HEAD", "DELE", "OPTI", "PATC", "CONN", "PRI "}, string(start)):
		return badFrame("the client speaks HTTP to a Kafka port")
	}
	return badFrame(fmt.Sprintf("a frame claims %d bytes, and a request has at most %d", size, maxRequestBytes))
}

// requestHeader is what precedes a request's body.
type requestHeader struct {
	key, version int16
	correlation  int32
	client       string
}

// parseRequest returns a frame's header, and its decoded body with the position at which that
// starts. The body is nil if it is not understood, and ok is false if not even the header is.
func parseRequest(frame []byte) (header requestHeader, body kmsg.Request, bodyAt int, ok bool) {
	reader := kbin.Reader{Src: frame[sizeLength:]}
	header = requestHeader{key: reader.Int16(), version: reader.Int16(), correlation: reader.Int32()}
	if client := reader.NullableString(); client != nil {
		header.client = *client
	}
	if !reader.Ok() {
		return header, nil, 0, false
	}
	body = kmsg.RequestForKey(header.key)
	if body == nil || header.version < 0 || header.version > body.MaxVersion() {
		return header, nil, 0, true
	}
	if body.SetVersion(header.version); body.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if !reader.Ok() || body.ReadFrom(reader.Src) != nil {
		return header, nil, 0, true
	}
	return header, body, len(frame) - len(reader.Src), true
}

const correlationLength = 4

func correlationOf(reply []byte) (int32, bool) {
	reader := kbin.Reader{Src: reply[sizeLength:]}
	return reader.Int32(), reader.Ok()
}

// hasTags reports whether a reply's header ends in tagged fields. That of ApiVersions never
// does, since a client must be able to read it before it knows the broker's versions.
func hasTags(reply kmsg.Response) bool {
	return reply.IsFlexible() && reply.Key() != kmsg.ApiVersions.Int16()
}

// parseReply decodes a frame into body, and returns the position at which the body starts.
func parseReply(frame []byte, body kmsg.Response) (bodyAt int, ok bool) {
	reader := kbin.Reader{Src: frame[sizeLength+correlationLength:]}
	if hasTags(body) {
		kmsg.SkipTags(&reader)
	}
	return len(frame) - len(reader.Src), reader.Ok() && body.ReadFrom(reader.Src) == nil
}

// message is a request's or a reply's body.
type message interface {
	Key() int16
	AppendTo([]byte) []byte
}

// reframe returns a new frame with an old one's size and header, and another body.
func reframe(header []byte, body message) []byte {
	frame := body.AppendTo(slices.Clone(header))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-sizeLength))
	return frame
}

// replyHeader begins a reply that the tap makes up.
func replyHeader(correlation int32, body kmsg.Response) []byte {
	header := kbin.AppendInt32(make([]byte, sizeLength), correlation)
	if hasTags(body) {
		header = append(header, 0)
	}
	return header
}

// placeholder is a harmless request that goes to the broker in place of one that the tap answers.
// Its reply keeps the answer in turn among pipelined ones, and never comes from a dead broker.
func placeholder(header requestHeader) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(header.client)).AppendRequest(nil, &kmsg.ApiVersionsRequest{}, header.correlation)
}
