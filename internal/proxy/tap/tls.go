package tap

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// TLS makes the tap end each client's TLS, so that it can read the frames, and open its own to the broker.
type TLS struct {
	Front *tls.Config
	// Back is given the name in the client's certificate, which is empty if it has none.
	Back func(user string) *tls.Config
}

// Secure applies to the connections from now on.
func (t *Tap) Secure(with TLS) { t.tls.Store(&with) }

// handshakeLimit frees a connection whose client never says anything.
const handshakeLimit = time.Minute

// handshakeTLS completes the client's handshake, if there is to be one, and returns what to do to its link.
func (c *connection) handshakeTLS() (secure func(link net.Conn) net.Conn, err error) {
	with := c.tap.tls.Load()
	if with == nil {
		return func(link net.Conn) net.Conn { return link }, nil
	}
	ctx, cancel := context.WithTimeout(c.alive, handshakeLimit)
	defer cancel()
	front := tls.Server(c.client, with.Front)
	if err := front.HandshakeContext(ctx); err != nil {
		if _, plaintext := errors.AsType[tls.RecordHeaderError](err); plaintext {
			return nil, errors.New("the client speaks plaintext to a TLS port")
		}
		return nil, fmt.Errorf("the TLS handshake failed: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.client = front
	user := ""
	if certificates := front.ConnectionState().PeerCertificates; len(certificates) > 0 {
		user = certificates[0].Subject.CommonName
	}
	return func(link net.Conn) net.Conn { return tls.Client(link, with.Back(user)) }, nil
}

// bareTokens counts the frames after a request that are SASL tokens with no header, as version 0 of the handshake
// has them. They hold passwords, and are never read.
func bareTokens(request kmsg.Request) int {
	handshake, ok := request.(*kmsg.SASLHandshakeRequest)
	switch {
	case !ok || handshake.Version > 0:
		return 0
	case strings.HasPrefix(handshake.Mechanism, "SCRAM"):
		return 2
	}
	return 1
}
