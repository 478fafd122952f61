package apiserver_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/fixtures"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/api/apiserver"
)

func TestChangedClusterIsReplaced(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts four clusters")
	}
	own := name + "-changed"
	stop := must(apiserver.Share(own, fixtures.SingleNode()))(t)
	defer stop() //nolint:errcheck // The test is about the clusters before the last.
	cluster := must(harness.Attach(t.Context(), harness.Lease{Name: own}))(t)

	for _, c := range []struct {
		why    string
		change func()
	}{
		{"changed permanently", func() {
			must(fixtures.Admin(t, cluster).AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: "log.retention.ms", Value: new("1000")}}, 1))(t)
			must(chaos.Inject(t.Context(), cluster, chaos.Restart(chaos.Node(1))))(t) // By then the broker has it.
		}},
		{"changed permanently", func() {
			must(chaos.Inject(t.Context(), cluster, chaos.Restart(chaos.Node(1)).Set("message.max.bytes", "9999")))(t)
		}},
		{"no fault explains it", func() {
			_, _ = chaos.Inject(t.Context(), cluster, chaos.Restart(chaos.Node(1)).Set("num.io.threads", "many"))
			<-cluster.Context().Done()
			if log := must(cluster.Log(1))(t); !strings.Contains(log, "num.io.threads") {
				t.Error("the log of a cluster that failed is not readable")
			}
		}},
	} {
		c.change()
		if err := cluster.Stop(); err != nil {
			t.Fatal(err)
		}
		var said bytes.Buffer
		next := must(harness.Attach(t.Context(), harness.Lease{Name: own, Log: &said}))(t)
		if next.ID() == cluster.ID() || !strings.Contains(said.String(), c.why) {
			t.Errorf("the cluster was handed on, or not for being %q: %s", c.why, &said)
		}
		cluster = next
	}
	_ = cluster.Stop()
}
