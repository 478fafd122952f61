package apiserver

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// AttachVariable names the cluster of "kraftchaos up" that tests use instead of starting one.
const AttachVariable = "KRAFTCHAOS_ATTACH"

// Standing returns the name in AttachVariable if that cluster can stand in for a config. Otherwise the name
// is empty, and why is the reason unless the variable is not set.
func Standing(config harness.Config) (name, why string, err error) {
	if name = os.Getenv(AttachVariable); name == "" {
		return "", "", nil
	}
	if err := config.Validate(); err != nil {
		return "", "", err
	}
	running, err := apiclient.Method[none, harness.Config](apiclient.Config).Ask(context.Background(), name, none{})
	if err != nil {
		return "", "", errmsg.New(fmt.Errorf("%s: %w", AttachVariable, err)).Try("unset it, or start the cluster with: kraftchaos up --name " + name)
	}
	if fields := differences(config, running); len(fields) > 0 {
		return "", fmt.Sprintf("not attaching to %q, which differs in Config.%s", name, strings.Join(fields, ", ")), nil
	}
	return name, "", nil
}

// differences names the fields in which a running cluster is not what a config asks for.
func differences(wanted, running harness.Config) (fields []string) {
	wanted.Brokers, wanted.Timers = cmp.Or(wanted.Brokers, 3), cmp.Or(wanted.Timers, harness.ShortTimers)
	wanted.LogDirs, running.LogDirs = max(wanted.LogDirs, 1), max(running.LogDirs, 1)
	wanted.Runtime, wanted.Port = cmp.Or(wanted.Runtime, running.Runtime), cmp.Or(wanted.Port, running.Port)
	if wanted.Kafka == "" || strings.HasPrefix(running.Kafka, wanted.Kafka+".") {
		wanted.Kafka = running.Kafka
	}
	wanted.Timeout, wanted.Seed, wanted.Log, wanted.Progress = running.Timeout, running.Seed, running.Log, running.Progress
	for field, value := range reflect.ValueOf(wanted).Fields() {
		// As text, a map that is nil equals one that is empty.
		if fmt.Sprint(value) != fmt.Sprint(reflect.ValueOf(running).FieldByIndex(field.Index)) {
			fields = append(fields, field.Name)
		}
	}
	return fields
}
