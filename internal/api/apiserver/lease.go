package apiserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/history"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/timeline"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// lease is one holder's use of a cluster.
type lease struct {
	number  int
	suffix  string
	holder  apiclient.Holder
	cluster *harness.Cluster
	// held ends when the holder has let go, or died.
	held context.Context
	// calls is read-locked by each, so that nothing is injected after the heal.
	calls sync.RWMutex
	// before counts what the recorder had when the lease began, and opening is the state that those changes led to.
	before  struct{ faults, events, changes int }
	opening []history.Change
	// logsFrom is where each node's log had got to.
	logsFrom map[int]int

	mu     sync.Mutex
	faults []*chaos.Active
	jobs   []control.StartedJob
	topics []string
}

func newLease(held context.Context, number int, cluster *harness.Cluster, holder apiclient.Holder) *lease {
	l := &lease{number: number, suffix: "-" + strings.ToLower(rand.Text()[:8]), holder: holder, cluster: cluster, held: held}
	recorder := control.ViewOf(cluster).Timeline()
	changes := recorder.Changes()
	l.before.faults, l.before.events, l.before.changes = len(recorder.Faults()), len(recorder.Events()), len(changes)
	l.opening = timeline.LastOfNodes(changes)
	l.logsFrom = control.Of(cluster).LogEnds()
	recorder.Note("leased to " + cmp.Or(errmsg.Printable(holder.Name), fmt.Sprint("process ", holder.Process)))
	return l
}

func (l *lease) grant() *apiclient.Grant {
	view, now := control.ViewOf(l.cluster), time.Now()
	return &apiclient.Grant{
		Lease: l.number, Suffix: l.suffix, ID: view.ID(), Subnet: view.Subnet(), Timeout: l.cluster.Config().Timeout,
		Clock: now.Sub(control.ViewOf(l.cluster).Timeline().Started()), At: now, Shape: l.shape(),
	}
}

func (l *lease) shape() apiclient.Shape {
	view := control.ViewOf(l.cluster)
	shape := apiclient.Shape{Topology: view.Topology(), Nodes: view.Nodes(), Bootstrap: view.Bootstrap()}
	shape.Network, shape.NetworkBootstrap = view.Network()
	return shape
}

func (l *lease) timeline(known apiclient.Counts) apiclient.Timeline {
	recorder := control.ViewOf(l.cluster).Timeline()
	return apiclient.Timeline{
		Faults:  recorder.Faults()[l.before.faults:],
		Events:  recorder.Events()[l.before.events+known.Events:],
		Changes: slices.Concat(l.opening, recorder.Changes()[l.before.changes:])[known.Changes:],
	}
}

// log leaves out what earlier tests caused, which could otherwise satisfy this one's assertion.
func (l *lease) log(node int) string {
	text, _ := control.Of(l.cluster).LogSince(node, l.logsFrom[node])
	return text
}

func (l *lease) logs() map[int]string {
	logs := map[int]string{}
	for node := range control.Of(l.cluster).LogEnds() {
		logs[node] = l.log(node)
	}
	return logs
}

func (l *lease) awaitCalls() {
	l.calls.Lock()
	defer l.calls.Unlock()
}

func (l *lease) ownTopic(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.topics = append(l.topics, name)
}

func (l *lease) owns(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(name, l.suffix) || slices.Contains(l.topics, name)
}

func (l *lease) inject(ctx context.Context, spelling string) (apiclient.FaultStatus, error) {
	if l.holder.Join {
		return apiclient.FaultStatus{}, fmt.Errorf("%w: %q would strike the other tests that share the cluster; use Lease, not Join", harness.ErrInvalid, spelling)
	}
	fault, err := chaos.Parse(spelling)
	if err != nil {
		return apiclient.FaultStatus{}, err
	}
	active, err := chaos.Inject(ctx, l.cluster, fault)
	if err != nil {
		return apiclient.FaultStatus{}, err
	}
	l.mu.Lock()
	l.faults = append(l.faults, active)
	number := len(l.faults)
	l.mu.Unlock()
	return l.status(number), nil
}

func (l *lease) fault(number int) *chaos.Active {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.faults[number-1]
}

func (l *lease) status(number int) apiclient.FaultStatus {
	active := l.fault(number)
	return apiclient.FaultStatus{Number: number, Text: active.String(), Nodes: active.Nodes(), InForce: active.InForce(), Hits: active.Hits()}
}

// healAll leaves it to the holder to mind a fault that met no traffic. No call may be under way.
func (l *lease) healAll(ctx context.Context) error {
	var errs []error
	for _, fault := range slices.Backward(l.faults) {
		if err := fault.Heal(ctx); !errors.Is(err, chaos.ErrNoTraffic) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
