package agent

import (
	"net"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheSidecarAcceptsAgainAfterRunningOutOfFiles(t *testing.T) {
	g, served := NewWithT(t), make(chan error, 1)
	listener, err := listen(0, func(connection net.Conn) { served <- connection.Close() })
	g.Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	client, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	g.Expect(err).NotTo(HaveOccurred())
	defer syscall.Close(client)

	var limit syscall.Rlimit
	g.Expect(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)).To(Succeed())
	func() {
		g.Expect(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max})).To(Succeed())
		defer func() { g.Expect(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)).To(Succeed()) }()
		g.Expect(syscall.Connect(client, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: listener.Addr().(*net.TCPAddr).Port})).To(Succeed())
		g.Consistently(served).ShouldNot(Receive())
	}()
	g.Eventually(served, 10*time.Second).Should(Receive())
}
