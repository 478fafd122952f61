package cli

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/api/apiserver"
	"github.com/kraftchaos/kraftchaos/internal/fault"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
	"github.com/kraftchaos/kraftchaos/internal/session"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
	"github.com/kraftchaos/kraftchaos/internal/text/syntax"
)

// The routes that status, inject, heal and down call.
const (
	statusRoute = api.Route[api.None, status](api.GetStatus)
	injectRoute = api.Route[api.Injection, injectedFault](api.InjectFault)
	healRoute   = api.Route[healRequest, []healedFault](api.HealFaults)
	downRoute   = api.Route[api.None, shutdown](api.StopCluster)
)

// healRequest selects faults by their spellings. With none, it selects all.
type healRequest struct {
	Spellings []chaos.Fault `json:"spellings"`
}

type injectedFault struct {
	api.Fault
	// Armed means that the fault has a trigger.
	Armed bool `json:"armed"`
}

type healedFault struct {
	api.Fault
	MetNoTraffic bool `json:"metNoTraffic"`
}

// shutdown says how up ended. The paths are empty if the evidence could not be saved.
type shutdown struct {
	Name    string `json:"name"`
	Started bool   `json:"started"`
	Report  string `json:"report,omitzero"`
	Replay  string `json:"replay,omitzero"`
}

func (s shutdown) String() string {
	switch {
	case !s.Started:
		return "the cluster had not started yet\n"
	case s.Replay == "":
		return s.Name + " is down\n"
	}
	return s.Name + " is down\n" + errmsg.Table([]errmsg.Line{{Label: "report", Text: s.Report}, {Label: "replay", Text: syntax.Shell("kraftchaos", "run", s.Replay)}})
}

// upCluster is the cluster that up runs, with the record of what was done to it.
type upCluster struct {
	plan file.Scenario
	// ready is closed once the next three fields are set.
	ready   chan struct{}
	cluster *harness.Cluster
	session *session.Session
	replay  *replay
	// ended is closed once the next two fields are set.
	ended    chan struct{}
	shutdown shutdown
	failure  error
}

// serveCommands adds the commands' routes before the cluster starts, so that down can cancel the start with stop.
func serveCommands(server *apiserver.Server, plan file.Scenario, stop func()) *upCluster {
	s := &upCluster{plan: plan, ready: make(chan struct{}), ended: make(chan struct{}), shutdown: shutdown{Name: plan.Name}}
	apiserver.Handle(server, statusRoute, whenReady(s, func(ctx context.Context, _ api.None) (status, error) {
		now, err := s.status(ctx)
		now.Text = now.String()
		return now, err
	}))
	apiserver.Handle(server, injectRoute, whenReady(s, s.inject))
	apiserver.Handle(server, healRoute, whenReady(s, s.heal))
	apiserver.Handle(server, downRoute, func(serving context.Context, _ api.None) (shutdown, error) {
		stop()
		<-s.ended
		<-serving.Done() // The name is free now, so the caller can use it again at once.
		return s.shutdown, s.failure
	})
	return s
}

// whenReady makes a handler wait until the cluster has started.
func whenReady[In, Out any](s *upCluster, handler func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, err error) {
		select {
		case <-s.ready:
			return handler(ctx, in)
		case <-s.ended:
			return out, errors.New("the cluster has ended; see the terminal of kraftchaos up")
		}
	}
}

func (s *upCluster) begin(ctx context.Context, cluster *harness.Cluster, options session.Options) error {
	s.cluster, s.session, s.replay = cluster, session.Begin(cluster, true, options), &replay{plan: s.plan}
	for _, topic := range s.plan.Topics {
		if _, err := s.session.CreateTopic(ctx, topic.Topic()); err != nil {
			return err
		}
	}
	close(s.ready)
	return nil
}

// end stops the cluster and saves the evidence. failure may be nil.
func (s *upCluster) end(failure error) (shutdown, error) {
	defer close(s.ended)
	failure = errors.Join(failure, s.cluster.Stop())
	blamed := ""
	if failure != nil {
		blamed = runner.Describe(failure)
	}
	page, err := s.session.End(true, blamed)
	if err == nil {
		var file string
		if file, err = saveBeside(page, s.replay.scenario(s.cluster.Config())); err == nil {
			s.shutdown.Report, s.shutdown.Replay = absolute(page), absolute(file)
		}
	}
	s.shutdown.Started, s.failure = true, errors.Join(failure, err)
	return s.shutdown, s.failure
}

// absolute makes a path usable from another terminal, whose working folder may differ.
func absolute(name string) string {
	whole, _ := filepath.Abs(name)
	return cmp.Or(whole, name)
}

func (s *upCluster) inject(ctx context.Context, request api.Injection) (injectedFault, error) {
	requested, err := chaos.Parse(request.Spelling)
	if err != nil {
		return injectedFault{}, err
	}
	state, err := s.cluster.State(ctx)
	if err != nil {
		return injectedFault{}, err
	}
	began, calm := time.Now(), len(s.inForce()) == 0
	active, err := s.session.Inject(ctx, requested)
	if err != nil {
		return injectedFault{}, err
	}
	s.replay.inject(requested, began, calm, state)
	parsed, _ := fault.Parse(request.Spelling)
	return injectedFault{s.describe(active), parsed.HasTrigger()}, nil
}

// describe numbers the faults from 1, in order of injection.
func (s *upCluster) describe(active *chaos.Active) api.Fault {
	return api.FaultOf(int64(slices.Index(s.session.Faults(), active)+1), active)
}

func (s *upCluster) inForce() []*chaos.Active {
	return slices.DeleteFunc(s.session.Faults(), func(active *chaos.Active) bool { return !active.InForce() })
}

// heal heals the selected faults, the latest first, and carries on after an error.
func (s *upCluster) heal(ctx context.Context, request healRequest) (healed []healedFault, err error) {
	var spellings, wanted []string
	inForce := s.inForce()
	for _, active := range inForce {
		spellings = append(spellings, active.Fault().String())
	}
	for _, f := range request.Spellings {
		if wanted = append(wanted, f.String()); !slices.Contains(spellings, f.String()) {
			return nil, invalid("%w", errmsg.Unknown("fault in force", f.String(), spellings))
		}
	}
	if len(inForce) == 0 {
		return []healedFault{}, nil
	}
	began := time.Now()
	for i, active := range slices.Backward(inForce) {
		if len(wanted) > 0 && !slices.Contains(wanted, spellings[i]) {
			continue
		}
		if healErr := active.Heal(ctx); healErr == nil || errors.Is(healErr, chaos.ErrNoTraffic) {
			healed = append(healed, healedFault{s.describe(active), healErr != nil})
		} else {
			err = errors.Join(err, healErr)
		}
	}
	if len(s.inForce()) == 0 {
		wanted = []string{file.All}
	}
	s.replay.heal(wanted, began)
	return healed, err
}
