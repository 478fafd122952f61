package chaos

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/proxy/tap"
	"github.com/kraftchaos/kraftchaos/internal/text/syntax"
)

// when names an option of a trigger.
func when(option string) string { return optWhen + "." + option }

var triggerOptions = []string{
	optWhen, when(optAPI), when(optClient), when(syntax.Broker), when(optTopic), when(optPartition), when(optCode), when(optSkip),
}

// triggerOptionsLike keeps a list of valid options short, unless a trigger's was meant.
func triggerOptionsLike(name string) []string {
	if strings.HasPrefix(name, optWhen) {
		return triggerOptions
	}
	return triggerOptions[:1]
}

// When makes any fault wait for the first exchange that a filter selects, after letting skip of them pass.
// Inject then returns once it is armed, and Active.AwaitHits once it has fired. Its target is resolved when it fires.
//
// The frame is kept back while the fault fires, and is lost if its broker has died or cannot be reached by then.
// So this kills the leader after it has appended a batch, and before the client has the answer:
//
//	chaos.Kill(chaos.LeaderOf(orders, 0)).When(chaos.Reply, wire.Filter{API: wire.Produce}, 0)
func (f Fault) When(stage Stage, filter wire.Filter, skip int) Fault {
	f = f.withoutTrigger().with(optWhen, string(stage))
	for name, value := range syntax.OfFilter(filter) {
		f = f.with(when(name), value)
	}
	if skip != 0 {
		f = f.with(when(optSkip), strconv.Itoa(skip))
	}
	return f
}

func (f Fault) withoutTrigger() Fault {
	f.options = maps.Clone(f.options)
	maps.DeleteFunc(f.options, func(name, _ string) bool { return slices.Contains(triggerOptions, name) })
	return f
}

func (f Fault) triggerRule() (tap.Rule, error) {
	filter, err := syntax.Filter(f.options, when(""))
	rule := tap.Rule{Filter: filter, Stage: tap.Stage(f.options[optWhen]), Skip: f.count(when(optSkip), 0), Times: 1, Action: tap.Trigger}
	if err != nil {
		return rule, err
	}
	return rule, rule.Validate()
}

func (f Fault) checkTrigger() (err error) {
	switch {
	case f.options[optWhen] != "":
		_, err = f.triggerRule()
	case len(f.withoutTrigger().options) != len(f.options):
		err = errors.New("a trigger needs its stage; add when=request or when=reply")
	}
	return err
}

// trigger is a fault that waits for an exchange.
type trigger struct {
	armed *tap.Armed
	// fired is closed once the injection is over, or can no longer come. The fields below are set by then.
	fired  chan struct{}
	once   sync.Once
	active *Active
	err    error
}

// arm makes a planned injection wait for its trigger. It is planned again when that comes.
func (in *injection) arm() *trigger {
	t := &trigger{fired: make(chan struct{})}
	rule, _ := in.fault.triggerRule()
	rule.Name = in.fault.String()
	rule.Fire = func(e wire.Exchange) (lost bool) {
		t.once.Do(func() {
			defer close(t.fired)
			in.cluster.Note("triggered by " + e.String())
			t.active, t.err = Inject(in.cluster.Context(), in.cluster, in.fault.withoutTrigger())
			down := slices.ContainsFunc(in.control.Nodes(), func(n control.NodeInfo) bool { return n.ID == e.Broker && n.Status == control.Down })
			lost = down || !in.control.Reachable(e.Broker)
		})
		return lost
	}
	t.armed = in.control.Tap().Apply(rule)
	in.cluster.Note("armed: " + in.fault.String())
	return t
}

// outcome returns the fault that was injected, which is nil while none was.
func (t *trigger) outcome() (*Active, error) {
	select {
	case <-t.fired:
		return t.active, t.err
	default:
		return nil, nil
	}
}

// disarm waits for an injection that is under way.
func (t *trigger) disarm() {
	t.armed.Lift()
	t.once.Do(func() { close(t.fired) })
}
