package agent

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/yamux"
	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, dir string) *Client {
	service, err := NewService(dir)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	near, far := net.Pipe()
	served := make(chan error)
	go func() { served <- Serve(service, far) }()
	client := NewClient(near)
	t.Cleanup(func() {
		client.Close()
		NewWithT(t).Expect(<-served).To(Succeed())
	})
	return client
}

func TestFiles(t *testing.T) {
	g, files := NewWithT(t), serve(t, t.TempDir())
	g.Expect(files.Write(File{"node-1/b/log", []byte("whole")}, File{Path: "node-1/a"})).To(Succeed())
	g.Expect(files.Truncate("node-1/b/log", 3)).To(Succeed())
	g.Expect(files.Rename("node-1/b", "node-1/c")).To(Succeed())
	g.Expect(files.List("node-1")).To(Equal([]Entry{{"node-1/a", 0}, {"node-1/c/log", 3}}))
	g.Expect(files.Read("node-1/c/log")).To(BeEquivalentTo("who"))
	g.Expect(files.Remove("node-1")).To(Succeed())
	g.Expect(files.List("node-1")).To(BeEmpty())
}

func TestFilesStayInTheClustersFolder(t *testing.T) {
	g, parent := NewWithT(t), t.TempDir()
	g.Expect(os.Mkdir(filepath.Join(parent, "cluster"), 0o755)).To(Succeed())
	g.Expect(serve(t, filepath.Join(parent, "cluster")).Write(File{Path: "../beside"})).NotTo(Succeed())
	g.Expect(os.ReadDir(parent)).To(HaveLen(1))
}

func TestACallEndsWhenTheSidecarStopsReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		NewWithT(t).Expect(NewClient(near).Write(File{Path: "a"})).To(MatchError(ContainSubstring("the sidecar did not answer within 1m0s")))
	})
}

func TestADialEndsWithItsContextWhenTheSidecarStopsAccepting(t *testing.T) {
	g := NewWithT(t)
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	session, err := yamux.Client(near, yamuxConfig())
	g.Expect(err).NotTo(HaveOccurred())
	sidecar := &Sidecar{session: session}
	defer sidecar.Close()
	for range yamuxConfig().AcceptBacklog {
		g.Expect(sidecar.Dial(t.Context(), "node")).Error().NotTo(HaveOccurred())
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	g.Expect(sidecar.Dial(ctx, "node")).Error().To(MatchError(context.DeadlineExceeded))
}

func TestASidecarEndsIfItsOwnerNeverAttaches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		NewWithT(t).Expect(awaitOwner(near)).To(MatchError("no owner attached within 30s"))
	})
}
