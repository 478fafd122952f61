package apiserver_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/kafkatest"
	"github.com/kraftchaos/kraftchaos/internal/api/apiserver"
)

// This is what "kraftchaos up" does.
func TestExternalClusterKeepsItsOwnersTopics(t *testing.T) {
	owner, upName := kafkatest.Start(t, fixtures.SingleNode()), name+"-up"
	server := must(apiserver.Listen(t.Context(), upName))(t)
	defer server.Close()
	server.ServeLeases(owner.Harness())
	t.Setenv(apiserver.AttachVariable, upName)

	var theirs, tests harness.Topic
	t.Run("Start attaches", func(t *testing.T) {
		k := kafkatest.Start(t, fixtures.SingleNode())
		if k.Harness().ID() != owner.Harness().ID() {
			t.Error("it started a cluster")
		}
		theirs, tests = owner.CreateTopic(harness.Topic{}), k.CreateTopic(harness.Topic{Name: "orders"})
	})
	t.Run("Share attaches", func(t *testing.T) {
		state := kafkatest.Share(fixtures.SingleNode()).Lease(t).State()
		if len(state.Topic(theirs.Name)) == 0 || len(state.Topic(tests.Name)) > 0 {
			t.Errorf("only the test's topic must go:\n%s", state)
		}
	})
	if found, why, err := apiserver.FindRunning(fixtures.ThreeNodes()); found != "" || err != nil || !strings.Contains(why, "Config.Brokers") {
		t.Errorf("for three brokers it offers %q, because %q: %v", found, why, err)
	}

	interrupted := must(harness.Attach(t.Context(), harness.Lease{Name: upName}))(t)
	tests = must(interrupted.CreateTopic(t.Context(), harness.Topic{}))(t)
	pause := owner.Inject(chaos.Pause(chaos.Node(1)))
	if err := interrupted.Stop(); err != nil {
		t.Fatal(err)
	}
	// The refusal must not wait until the clean-up has timed out.
	sooner, cancel := context.WithTimeout(t.Context(), owner.Harness().Config().Timeout/2)
	defer cancel()
	if _, err := harness.Attach(sooner, harness.Lease{Name: upName}); err == nil || !strings.Contains(err.Error(), "kraftchaos heal") {
		t.Errorf("under the owner's fault a lease got %v", err)
	}
	pause.Heal()

	cluster := must(harness.Attach(t.Context(), harness.Lease{Name: upName}))(t)
	defer cluster.Stop() //nolint:errcheck // The end of a lease cannot fail.
	if state := must(cluster.State(t.Context()))(t); len(state.Topic(tests.Name)) > 0 {
		t.Errorf("the owner's fault saved a test's topic:\n%s", state)
	}
	server.Close()
	<-cluster.Context().Done()
	if _, err := cluster.State(t.Context()); err == nil || !strings.Contains(err.Error(), "has ended") || errors.Is(err, harness.ErrStopped) {
		t.Errorf("without its owner the state gave %v", err)
	}
	if _, _, err := apiserver.FindRunning(harness.Config{}); err == nil || !strings.Contains(err.Error(), "kraftchaos up --name "+upName) {
		t.Errorf("a name that nobody holds gave %v", err)
	}
}

func TestBadLeases(t *testing.T) {
	if _, err := harness.Attach(t.Context(), harness.Lease{Name: "../a"}); !errors.Is(err, harness.ErrInvalid) {
		t.Errorf("a bad name gave %v", err)
	}
	if _, err := apiserver.Share(name+"-bad", harness.Config{Brokers: -1}); !errors.Is(err, harness.ErrInvalid) {
		t.Errorf("a bad config gave %v", err)
	}
}
