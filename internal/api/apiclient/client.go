// Package apiclient calls the API of a process that runs a cluster.
package apiclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/await"
)

const (
	// pingTimeout detects a server whose process is suspended.
	pingTimeout = 30 * time.Second
	// grace is the time that the server gets to report a missed deadline itself, since it knows what it was waiting for.
	grace = 5 * time.Second
)

// Client calls one server. It is safe for concurrent use.
type Client struct {
	transport *http.Transport
}

// Connect returns a client for the server that listens under a name. If there is none, the error wraps socket.ErrNotFound.
func Connect(ctx context.Context, name string) (*Client, error) {
	c := &Client{&http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return socket.Dial(ctx, name) },
		MaxIdleConnsPerHost: 8,
	}}
	ctx, cancel := await.Within(ctx, pingTimeout)
	defer cancel()
	if _, err := Call(ctx, c, api.Ping, api.None{}); err != nil {
		c.Close()
		if lost, ok := errors.AsType[connectionError](err); ok {
			err = lost.error // No cluster was running here, so none has ended.
		}
		return nil, fmt.Errorf("reach %q: %w", name, err)
	}
	return c, nil
}

// Close closes the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Call sends a request and decodes the response. params fill in the route's parameters, in order.
// With an *api.Error it also returns the partial result.
func Call[In, Out any](ctx context.Context, c *Client, route api.Route[In, Out], in In, params ...int64) (out Out, err error) {
	if ctx.Err() != nil {
		return out, context.Cause(ctx)
	}
	header := http.Header{}
	if deadline, limited := ctx.Deadline(); limited {
		header.Set(api.TimeoutHeader, time.Until(deadline).Round(time.Millisecond).String())
	}
	extended, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			select {
			case <-extended.Done():
			case <-time.After(grace):
			}
		}
		cancel(context.Cause(ctx))
	})()
	body, out, err := send(extended, c, route, header, in, params...)
	if err == nil {
		err = decode(extended, body, &out)
	}
	return out, err
}

// upgrade sends a request and returns its connection. ctx bounds only the request.
func upgrade[In, Out any](ctx context.Context, c *Client, route api.Route[In, Out], in In, params ...int64) (net.Conn, error) {
	// The response body has no deadlines, which Kafka clients need.
	var conn net.Conn
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { conn = got.Conn }})
	body, _, err := send(ctx, c, route, http.Header{"Connection": {"Upgrade"}, "Upgrade": {api.Protocol}}, in, params...)
	if err != nil {
		return nil, err
	}
	return upgraded{conn, body}, nil
}

// upgraded reads through the response body, which may have buffered the first bytes.
type upgraded struct {
	net.Conn
	body io.Reader
}

func (u upgraded) Read(p []byte) (int, error) { return u.body.Read(p) }

// send returns the body of a successful response, or else the partial result and the error.
func send[In, Out any](ctx context.Context, c *Client, route api.Route[In, Out], header http.Header, in In, params ...int64) (_ io.ReadCloser, partial Out, err error) {
	method, path, _ := strings.Cut(string(route), " ")
	path = api.Param.ReplaceAllStringFunc(path, func(string) (value string) {
		value, params = strconv.FormatInt(params[0], 10), params[1:]
		return value
	})
	var body []byte
	if _, empty := any(in).(api.None); !empty {
		if body, err = json.Marshal(in); err != nil {
			return nil, partial, err
		}
		header.Set("Content-Type", "application/json")
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path, bytes.NewReader(body))
	if err != nil {
		return nil, partial, err
	}
	request.Header = header
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, partial, disconnected(ctx, err)
	}
	if response.StatusCode < http.StatusBadRequest {
		return response.Body, partial, nil
	}
	failure := api.Failure[Out]{Error: &api.Error{Kind: api.Environment, Message: response.Status}}
	if err := decode(ctx, response.Body, &failure); err != nil {
		return nil, partial, err
	}
	return nil, failure.Partial, failure.Error
}

// decode reads the body to its end, so that the connection can be reused.
func decode[T any](ctx context.Context, body io.ReadCloser, into *T) error {
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return disconnected(ctx, err)
	}
	return json.Unmarshal(data, into)
}

type connectionError struct{ error }

func (e connectionError) Error() string {
	return "the process that runs the cluster has ended, or no longer answers: " + e.error.Error()
}

// disconnected explains why a connection failed.
func disconnected(ctx context.Context, err error) error {
	return cmp.Or[error](context.Cause(ctx), connectionError{err})
}
