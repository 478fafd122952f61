package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
	"github.com/kraftchaos/kraftchaos/internal/session"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
	"github.com/kraftchaos/kraftchaos/internal/text/syntax"
)

// commandsPurpose is the socket's purpose for status, inject, heal and down: one JSON request, and one JSON answer.
const commandsPurpose = "commands/1"

type request struct {
	Command string
	Faults  []chaos.Fault
}

type answer struct {
	// Text says what was done, and Error what was not.
	Text, Error string
	Outcome     runner.Outcome
	Status      *status
}

func answerOf(text string, err error) answer {
	if err == nil {
		return answer{Text: text}
	}
	return answer{Text: text, Error: runner.Blame(err), Outcome: runner.OfError(err)}
}

// upCluster is the cluster of an up, and what has been done to it.
type upCluster struct {
	plan file.Scenario
	// down asks up to end.
	down func()
	// ready is closed once the next three fields are set.
	ready   chan struct{}
	cluster *harness.Cluster
	trial   *session.Session
	diary   *replay
	// ended is closed once farewell is set.
	ended    chan struct{}
	farewell answer
	// answering is read-locked by each command until its answer is written.
	answering sync.RWMutex
}

func newUpCluster(plan file.Scenario, down func()) *upCluster {
	return &upCluster{plan: plan, down: down, ready: make(chan struct{}), ended: make(chan struct{})}
}

func (s *upCluster) begin(ctx context.Context, cluster *harness.Cluster, options session.Options) error {
	s.cluster, s.trial, s.diary = cluster, session.Begin(cluster, true, options), &replay{plan: s.plan}
	for _, topic := range s.plan.Topics {
		if _, err := s.trial.CreateTopic(ctx, topic.Topic()); err != nil {
			return err
		}
	}
	close(s.ready)
	return nil
}

// end stops the cluster, keeps the evidence, and words where that is. failure may be nil.
func (s *upCluster) end(failure error) (string, error) {
	failure = errors.Join(failure, s.cluster.Stop())
	blamed := ""
	if failure != nil {
		blamed = runner.Blame(failure)
	}
	text := s.plan.Name + " is down\n"
	page, err := s.trial.End(true, blamed)
	if err == nil {
		var file string
		if file, err = saveBeside(page, s.diary.scenario(s.cluster.Config())); err == nil {
			text += errmsg.Table([]errmsg.Line{{Label: "report", Text: absolute(page)}, {Label: "replay", Text: syntax.Shell("kraftchaos", "run", absolute(file))}})
		}
	}
	err = errors.Join(failure, err)
	s.close(answerOf(text, err))
	return text, err
}

// absolute is for a path that is printed in another terminal too.
func absolute(name string) string {
	whole, _ := filepath.Abs(name)
	return cmp.Or(whole, name)
}

// close returns once every command has its answer.
func (s *upCluster) close(farewell answer) {
	s.farewell = farewell
	close(s.ended)
	s.answering.Lock()
	defer s.answering.Unlock()
}

const (
	longestRequest = 1 << 20
	answerTime     = 10 * time.Second
)

func (s *upCluster) serve(ctx context.Context, conn net.Conn) {
	var r request
	if err := json.NewDecoder(io.LimitReader(conn, longestRequest)).Decode(&r); err != nil {
		_ = json.NewEncoder(conn).Encode(answerOf("", invalid("%w", err)))
		return
	}
	s.answering.RLock()
	a := s.answer(ctx, r)
	_ = conn.SetDeadline(time.Now().Add(answerTime))
	_ = json.NewEncoder(conn).Encode(a)
	s.answering.RUnlock()
	if r.Command == "down" {
		<-ctx.Done() // The connection's end tells the caller that the name is free.
	}
}

func (s *upCluster) answer(ctx context.Context, r request) answer {
	if r.Command == "down" {
		s.down()
		<-s.ended
		return s.farewell
	}
	select {
	case <-s.ready:
	case <-s.ended:
		return answerOf("", errors.New("the cluster has ended; see the terminal of kraftchaos up"))
	}
	switch r.Command {
	case "status":
		now, err := s.status(ctx)
		a := answerOf(now.String(), err)
		a.Status = &now
		return a
	case "inject":
		return answerOf(s.inject(ctx, r.Faults))
	case "heal":
		return answerOf(s.heal(ctx, r.Faults))
	}
	return answerOf("", invalid("the running cluster does not know the command %q", r.Command))
}

func (s *upCluster) inject(ctx context.Context, faults []chaos.Fault) (done string, err error) {
	for _, fault := range faults {
		state, err := s.cluster.State(ctx)
		if err != nil {
			return done, err
		}
		began, calm := time.Now(), len(s.inForce()) == 0
		active, err := s.trial.Inject(ctx, fault)
		if err != nil {
			return done, err
		}
		s.diary.inject(fault, began, calm, state)
		switch {
		case !active.InForce():
			done += fmt.Sprintf("done: %s\n", active)
		case strings.Contains(fault.String(), " when="):
			done += fmt.Sprintf("armed: %s\n", active)
		default:
			done += fmt.Sprintf("in force: %s\n", active)
		}
	}
	return done, nil
}

func (s *upCluster) inForce() []*chaos.Active {
	return slices.DeleteFunc(s.trial.Faults(), func(active *chaos.Active) bool { return !active.InForce() })
}

// heal heals the faults of some spellings, or with none all.
func (s *upCluster) heal(ctx context.Context, faults []chaos.Fault) (done string, err error) {
	var spellings, wanted []string
	inForce := s.inForce()
	for _, active := range inForce {
		spellings = append(spellings, active.Fault().String())
	}
	for _, fault := range faults {
		if wanted = append(wanted, fault.String()); !slices.Contains(spellings, fault.String()) {
			return "", invalid("%w", errmsg.Unknown("fault in force", fault.String(), spellings))
		}
	}
	began := time.Now()
	for i, active := range slices.Backward(inForce) {
		if len(wanted) > 0 && !slices.Contains(wanted, spellings[i]) {
			continue
		}
		switch healErr := active.Heal(ctx); {
		case healErr == nil:
			done += fmt.Sprintf("healed: %s\n", active)
		case errors.Is(healErr, chaos.ErrNoTraffic):
			done += fmt.Sprintf("healed: %s; no traffic had met it\n", active)
		default:
			err = errors.Join(err, healErr)
		}
	}
	if len(inForce) == 0 {
		return "no fault is in force\n", nil
	}
	if len(s.inForce()) == 0 {
		wanted = []string{file.All}
	}
	s.diary.heal(wanted, began)
	return done, err
}
