package harness

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/cluster/probe"
)

// lossyView loses the reply to every other admin request, starting with the first, after the controller has sent it.
type lossyView struct {
	control.View
	prober   *probe.Prober
	requests atomic.Int32
}

func (v *lossyView) Prober() *probe.Prober { return v.prober }

func (v *lossyView) dial(ctx context.Context, at probe.Address) (net.Conn, error) {
	conn, err := v.Dial(ctx, at)
	if err != nil {
		return nil, err
	}
	return &lossyConn{Conn: conn, view: v}, nil
}

type lossyConn struct {
	net.Conn
	view *lossyView
	lose atomic.Bool
}

func (c *lossyConn) Write(frame []byte) (int, error) {
	key := kmsg.Key(binary.BigEndian.Uint16(frame[4:]))
	c.lose.Store((key == kmsg.CreateTopics || key == kmsg.UpdateFeatures) && c.view.requests.Add(1)%2 == 1)
	return c.Conn.Write(frame)
}

func (c *lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.lose.Load() {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

func TestAdminRequestsSurviveALostReply(t *testing.T) {
	g := NewWithT(t)
	started, err := Start(t.Context(), Config{Brokers: 1})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(started.Stop()).To(Succeed()) }()
	view := &lossyView{View: started.nodes}
	view.prober = probe.New(view.dial)
	defer view.prober.Close()
	lossy := &Cluster{nodes: view, observe: started.observe}

	g.Expect(lossy.CreateTopic(t.Context(), Topic{Name: "orders"})).To(HaveField("Name", "orders"))
	g.Expect(view.requests.Load()).To(BeNumerically(">", 1), "no reply was lost")
	for _, cluster := range []*Cluster{lossy, started} {
		g.Expect(cluster.CreateTopic(t.Context(), Topic{Name: "orders"})).Error().To(And(MatchError(ErrInvalid), MatchError(kerr.TopicAlreadyExists)))
	}
	if !kraft.VersionMatches(started.Config().Kafka, "4.0") {
		g.Expect(lossy.UpgradeFeature(t.Context(), kraftVersion, 1)).To(Succeed())
	}
}
