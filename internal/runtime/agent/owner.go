package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/hashicorp/yamux"
)

// heartbeatInterval keeps the connection busy, because Docker Desktop drops idle ones.
const heartbeatInterval = 20 * time.Second

// Sidecar is a connection to a sidecar. The sidecar exits when it closes.
type Sidecar struct {
	session *yamux.Session
	// Agent makes calls in the sidecar.
	Agent *Client
}

// DialSidecar connects to a sidecar as its owner. serveClient handles each connection that a
// container makes to a broker's entrance, and returns when that connection ends.
func DialSidecar(ctx context.Context, address, token string, serveClient func(node int, client net.Conn)) (*Sidecar, error) {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	session, err := handshake(ctx, connection, token)
	if err != nil {
		_ = connection.Close()
		return nil, err
	}
	calls, err := openStream(session, streamCalls)
	if err != nil {
		_ = session.Close()
		return nil, err
	}
	go acceptStreams(session, func(purpose string, client net.Conn) {
		if node, err := strconv.Atoi(purpose); err == nil {
			serveClient(node, client)
		}
	})
	sidecar := &Sidecar{session: session, Agent: NewClient(calls)}
	go sidecar.sendHeartbeats()
	return sidecar, nil
}

func handshake(ctx context.Context, connection net.Conn, token string) (*yamux.Session, error) {
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	if err := writeLine(connection, token); err != nil {
		return nil, err
	}
	answer, err := readLine(connection)
	if err != nil {
		return nil, err
	}
	if answer != accepted {
		return nil, errors.New("something other than the sidecar answered")
	}
	return yamux.Client(connection, yamuxConfig())
}

func (s *Sidecar) sendHeartbeats() {
	for {
		select {
		case <-s.Lost():
			return
		case <-time.After(heartbeatInterval):
			_, _ = s.session.Ping()
		}
	}
}

// Lost is closed once the connection has ended.
func (s *Sidecar) Lost() <-chan struct{} { return s.session.CloseChan() }

// Dial connects to an address in the sidecar's network namespace. If nothing
// listens there, the connection ends without a byte.
func (s *Sidecar) Dial(ctx context.Context, address string) (net.Conn, error) {
	var connection net.Conn
	opened := make(chan error)
	// Opening a stream blocks once a frozen sidecar's backlog is full.
	go func() {
		var err error
		connection, err = openStream(s.session, streamDial, address)
		select {
		case opened <- err:
		case <-ctx.Done():
			if err == nil {
				_ = connection.Close()
			}
		}
	}()
	select {
	case err := <-opened:
		return connection, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Upload copies a file of this machine into the cluster's folder.
func (s *Sidecar) Upload(source, name string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	upload, err := openStream(s.session, streamUpload, strconv.FormatInt(info.Size(), 10), name)
	if err != nil {
		return err
	}
	defer upload.Close()
	_ = upload.SetDeadline(time.Now().Add(callLimit))
	if _, err := io.CopyBuffer(upload, io.LimitReader(file, info.Size()), make([]byte, 512<<10)); err != nil {
		return err
	}
	answer, err := readLine(upload)
	if err == nil && answer != accepted {
		return errors.New(answer)
	}
	return err
}

// Close ends the connection, and with it the sidecar and every node.
func (s *Sidecar) Close() { _ = s.session.Close() }
