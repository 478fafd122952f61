package socket

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// ErrInUse means that a running process holds a name.
var ErrInUse = errors.New("a running process holds that name")

// Handler serves one connection, which is closed when it returns. Closing the server cancels ctx and closes conn.
type Handler func(ctx context.Context, conn net.Conn)

// Server holds a name.
type Server struct {
	listener net.Listener
	ctx      context.Context
	cancel   context.CancelFunc
	serving  sync.WaitGroup

	mu       sync.Mutex
	handlers map[string]Handler
}

// Claim takes a name, from a dead owner too. Until a purpose has a handler, its callers are told so.
func Claim(ctx context.Context, name string) (*Server, error) {
	path, err := pathOf(name)
	if err != nil {
		return nil, err
	}
	listener, err := listen(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("claim the name %q: %w", name, err)
	}
	s := &Server{listener: listener, handlers: map[string]Handler{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.serving.Go(s.accept)
	return s, nil
}

func listen(ctx context.Context, path string) (net.Listener, error) {
	unlock, err := lock(ctx, filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer unlock()
	if isHeld(ctx, path) {
		return nil, ErrInUse
	}
	if err := remove(path); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Handle sets the handler of a purpose, which is one short line such as "commands/1".
func (s *Server) Handle(purpose string, handler Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[purpose] = handler
}

// Close gives up the name, and waits for the handlers. It may be repeated, but not called by a handler.
func (s *Server) Close() {
	_ = s.listener.Close()
	s.cancel()
	s.serving.Wait()
}

func (s *Server) accept() {
	for {
		switch conn, err := s.listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Out of file descriptors, for now.
			time.Sleep(50 * time.Millisecond)
		default:
			s.serving.Go(func() { s.serve(conn) })
		}
	}
}

func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(s.ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(greetingTime))
	purpose, err := readLine(conn)
	if err != nil {
		return
	}
	s.mu.Lock()
	handler := s.handlers[purpose]
	s.mu.Unlock()
	if handler == nil {
		fmt.Fprintf(conn, "it does not serve %.40q: it is still starting, or is another version of kraftchaos\n", purpose)
		return
	}
	if _, err := fmt.Fprintln(conn, accepted); err == nil && conn.SetDeadline(time.Time{}) == nil {
		handler(s.ctx, conn)
	}
}
