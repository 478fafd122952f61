package tap

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/harness/wire"
)

func frameOf(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("app")).AppendRequest(nil, request, 7)
}

// everyRequest returns each API in each version, with one element in each of its lists of topics and partitions.
func everyRequest() (requests []kmsg.Request) {
	for key := range int16(kmsg.MaxKey + 1) {
		// Version 0 of ControlledShutdown, which Kafka 4 no longer has, is the one request without a client id.
		for version := int16(0); kmsg.RequestForKey(key) != nil && key != kmsg.ControlledShutdown.Int16() && version <= kmsg.RequestForKey(key).MaxVersion(); version++ {
			request := kmsg.RequestForKey(key)
			request.SetVersion(version)
			if topics := field(fieldsOf(request), "Topics"); topics.Kind() == reflect.Slice && topics.Type().Elem().Kind() == reflect.Struct {
				if partitions := field(grow(topics), "Partitions"); partitions.Kind() == reflect.Slice {
					partitions.Set(reflect.MakeSlice(partitions.Type(), 1, 1))
				}
			}
			requests = append(requests, request)
		}
	}
	return requests
}

func TestEveryRequestAndReplyIsUnderstoodAndWrittenBackAsItWas(t *testing.T) {
	for _, request := range everyRequest() {
		name, frame := fmt.Sprint(kmsg.NameForKey(request.Key()), " v", request.GetVersion()), frameOf(request)
		header, body, bodyAt, _ := parseRequest(frame)
		if body == nil || header.client != "app" || header.correlation != 7 || !bytes.Equal(reframe(frame[:bodyAt], body), frame) {
			t.Fatalf("%s: read as %+v, %+v", name, header, body)
		}
		reply := request.ResponseKind()
		frame = reframe(replyHeader(7, reply), reply)
		if bodyAt, ok := parseReply(frame, reply); !ok || !bytes.Equal(reframe(frame[:bodyAt], reply), frame) {
			t.Fatalf("%s: its reply is not read back", name)
		}
	}
}

// examine does to a stream all that a connection does, and checks that its frames add up to it.
func examine(t *testing.T, stream []byte) {
	var topics topicNames
	frames, rest := newRequestReader(iotest.HalfReader(bytes.NewReader(stream))), stream
	for {
		frame, err := frames.next()
		if most := 8*len(stream) + 2*readBufferBytes; cap(frames.buffer) > most {
			t.Fatalf("%d bytes of input took a buffer of %d", len(stream), cap(frames.buffer))
		}
		if _, bad := errors.AsType[badFrame](err); err != nil {
			if bad == (len(rest) == 0) {
				t.Fatalf("with %d bytes left: %v", len(rest), err)
			}
			return
		}
		if _, request, _, _ := parseRequest(frame); request != nil {
			e, reply := wire.Exchange{API: wire.APIForKey(request.Key())}, request.ResponseKind()
			describeRequest(&e, request, &topics)
			r := newRecorder()
			r.watchers.Store(&[]*Watcher{{Produced: func(wire.Exchange, wire.Partition, []*kgo.Record) {}}})
			r.produced(e, request)
			if _, ok := parseReply(frame, reply); ok {
				_ = describeReply(e, reply, &topics).String()
			}
		}
		var whole bool
		if rest, whole = bytes.CutPrefix(rest, frame); !whole {
			t.Fatal("a frame is not the stream's next bytes")
		}
	}
}

func FuzzFraming(f *testing.F) {
	for _, request := range everyRequest() {
		if request.GetVersion() == request.MaxVersion() {
			f.Add(frameOf(request))
		}
	}
	f.Fuzz(examine)
}

// TestDamagedStreams is FuzzFraming with a seed, and quick.
func TestDamagedStreams(t *testing.T) {
	random, requests := rand.New(rand.NewPCG(1, 0)), everyRequest()
	for range 20_000 {
		stream := slices.Concat(frameOf(requests[random.IntN(len(requests))]), frameOf(requests[random.IntN(len(requests))]))
		for range random.IntN(4) {
			stream[random.IntN(len(stream))] = []byte{0, 1, 0x7f, 0xff, byte(random.Uint32())}[random.IntN(5)]
		}
		examine(t, stream[:len(stream)-random.IntN(2)*random.IntN(len(stream))])
	}
}

func TestAFrameLargerThanTheBufferArrivesWhole(t *testing.T) {
	frame := frameOf(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: bytes.Repeat([]byte("large"), maxKeptBytes)})
	examine(t, slices.Concat(frame, frameOf(&kmsg.ApiVersionsRequest{}), frame))
}

func TestEveryAPIThatCanBeFailedShowsTheError(t *testing.T) {
	for _, request := range everyRequest() {
		rule := Rule{Action: Fail, Code: wire.RequestTimedOut, Filter: wire.Filter{API: wire.APIForKey(request.Key())}}
		// Kafka 4 has dropped the oldest versions. Metadata fails only the topics that the broker lists.
		if rule.Validate() != nil || request.GetVersion() < min(3, request.MaxVersion()) || rule.Filter.API == wire.Metadata {
			continue
		}
		var topics topicNames
		e, reply := wire.Exchange{API: rule.Filter.API}, request.ResponseKind()
		describeRequest(&e, request, &topics)
		for _, list := range []string{"Groups", "Coordinators"} {
			if parts := field(fieldsOf(reply), list); parts.IsValid() {
				grow(parts)
			}
		}
		failReply(reply, rule, e, nil, &topics)
		received := request.ResponseKind()
		if err := received.ReadFrom(reply.AppendTo(nil)); err != nil || !(wire.Filter{Error: rule.Code}).Matches(describeReply(e, received, &topics)) {
			t.Errorf("%s v%d shows no error: %v", rule.Filter.API, request.GetVersion(), err)
		}
	}
}
