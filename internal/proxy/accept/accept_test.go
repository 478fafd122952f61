package accept

import (
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

type listenerFunc struct {
	net.Listener
	accept func() (net.Conn, error)
}

func (l listenerFunc) Accept() (net.Conn, error) { return l.accept() }

func TestLoopBacksOffAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, recovery := NewWithT(t), time.Now().Add(time.Second)
		var failures, handled int
		Loop(listenerFunc{accept: func() (net.Conn, error) {
			switch {
			case handled == 2:
				return nil, &net.OpError{Op: "accept", Err: net.ErrClosed}
			case time.Now().Before(recovery):
				failures++
				g.Expect(failures).To(BeNumerically("<", 20), "the loop spins")
				return nil, syscall.EMFILE
			}
			return new(net.TCPConn), nil
		}}, func(net.Conn) { handled++ })
		g.Expect(handled).To(Equal(2))
		g.Expect(time.Since(recovery)).To(BeNumerically("<=", maxDelay))
	})
}
