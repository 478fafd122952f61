// Package accept has the accept loop that the proxies and the sidecar share.
package accept

import (
	"errors"
	"net"
	"time"
)

// maxDelay also bounds how long Loop takes to notice that its listener was closed.
const maxDelay = 100 * time.Millisecond

// Loop calls handle with each new connection until the listener is closed. handle must not block.
//
// Any other error, such as running out of file descriptors, is retried after a growing delay:
// giving up would look like a network fault that nobody injected.
func Loop(listener net.Listener, handle func(net.Conn)) {
	var delay time.Duration
	for {
		switch connection, err := listener.Accept(); {
		case err == nil:
			delay = 0
			handle(connection)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			delay = min(2*delay+time.Millisecond, maxDelay)
			time.Sleep(delay)
		}
	}
}
