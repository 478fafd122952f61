package session

import (
	"maps"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/kraftchaos/kraftchaos/harness"
)

func TestTheConfigIsDescribedWithoutItsSecrets(t *testing.T) {
	g, settings := NewWithT(t), map[string]string{"log.retention.ms": "1000", "ssl.keystore.type": "PEM"}
	for _, key := range []string{
		"ssl.key.password", "ssl.keystore.key", "listener.name.client.plain.sasl.jaas.config", "delegation.token.secret.key",
		"rsm.config.aws.credentials", "reporter.basic.auth.user.info", "reporter.api.token", "plugin.PASSPHRASE",
	} {
		settings[key] = "hunter2"
	}
	config := harness.Config{Brokers: 3, Settings: settings, NodeSettings: map[int]map[string]string{2: maps.Clone(settings)}, Timeout: time.Minute, Log: os.Stderr}
	g.Expect(string(describe(config))).To(And(
		Not(ContainSubstring("hunter2")), Not(ContainSubstring(`"Log"`)), Not(ContainSubstring("Controllers")),
		ContainSubstring(`"ssl.key.password":"[hidden]"`), ContainSubstring(`"ssl.keystore.type":"PEM"`), ContainSubstring(`"Timeout":"1m0s"`)))
	g.Expect([]string{config.Settings["ssl.key.password"], config.NodeSettings[2]["ssl.key.password"]}).To(HaveEach("hunter2"), "the cluster's own config is left alone")
}

func TestAnyValueButAPlainNoAsksToKeep(t *testing.T) {
	for value, keep := range map[string]bool{"": false, "0": false, "false": false, "1": true, "yes": true} {
		t.Setenv(KeepVariable, value)
		NewWithT(t).Expect(keepAsked()).To(Equal(keep), value)
	}
}

func TestAStartThatLaunchedNoNodeKeepsNothing(t *testing.T) {
	g, options := NewWithT(t), Options{Name: "start", Artifacts: t.TempDir()}
	g.Expect(KeepFailedStart(harness.Config{}, options, harness.ErrNoRuntime)).To(BeEmpty())
	g.Expect(os.ReadDir(options.Artifacts)).To(BeEmpty())
}
