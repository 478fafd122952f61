// Package background leaves a cluster up in a process of its own, so that later tests and runs with the same config need not start one.
package background

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/api/apiserver"
	"github.com/kraftchaos/kraftchaos/internal/await"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/runtime/cache"
	"github.com/kraftchaos/kraftchaos/internal/runtime/child"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// Variable turns reuse on. It holds 1, or how long a cluster stays up unused.
const Variable = "KRAFTCHAOS_REUSE"

const (
	defaultIdle = 10 * time.Minute
	namePrefix  = "reuse-"
	// startLimit includes the link of the program, but not the start of its cluster.
	startLimit = 2 * time.Minute
)

// choosingVariables decide which Kafka a config gets, and where it runs.
var choosingVariables = []string{
	"KRAFTCHAOS_KAFKA", "KRAFTCHAOS_RUNTIME", "KRAFTCHAOS_IMAGE", "KRAFTCHAOS_KAFKA_HOME", "KRAFTCHAOS_COLD", cache.DirVariable,
	"JAVA_HOME", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "DOCKER_HOST", "DOCKER_CONTEXT",
}

// idleTime returns 0 if reuse is off.
func idleTime() (time.Duration, error) {
	text := os.Getenv(Variable)
	if on, err := strconv.ParseBool(cmp.Or(text, "0")); err == nil && on {
		return defaultIdle, nil
	} else if err == nil {
		return 0, nil
	}
	idle, err := time.ParseDuration(text)
	if err != nil || idle < time.Second {
		return 0, fmt.Errorf("%w: %s is %q; set it to 1, or to the time that a cluster stays up unused, such as 30m", harness.ErrInvalid, Variable, text)
	}
	return idle, nil
}

// Find returns what to lease for a config, and starts the process for it if there is none. The lease has no Name
// if the caller is to start a cluster of its own. why gives the reason for that, unless reuse is off.
func (p *Program) Find(ctx context.Context, config harness.Config) (lease harness.Lease, why string, err error) {
	idle, err := idleTime()
	if idle == 0 {
		return lease, "", err
	}
	if err := config.Validate(); err != nil {
		return lease, "", err
	}
	if config.Port != 0 {
		return lease, "not reusing a cluster, since one that stayed up would keep its fixed ports from the next", nil
	}
	order, err := p.orderFor(config)
	if err != nil {
		return lease, "", err
	}
	if renew(ctx, order.Name, idle) != nil {
		makeRoom(ctx)
		if err := p.start(ctx, order, idle); err != nil {
			return lease, "", fmt.Errorf("%s: start a process for the cluster: %w", Variable, err)
		}
	}
	given, _ := strconv.ParseUint(os.Getenv("KRAFTCHAOS_SEED"), 10, 64) // Validate has checked it.
	return harness.Lease{Name: order.Name, Seed: cmp.Or(config.Seed, given, 1+rand.Uint64N(99999)), Log: config.Log}, "", nil
}

// orderFor names a cluster after all that decides what it is, but for Kafka's own files, which its process checks before each lease.
func (p *Program) orderFor(config harness.Config) (order apiserver.Order, _ error) {
	build, err := p.build()
	if err != nil {
		return order, fmt.Errorf("%s: build the process for the cluster: %w", Variable, err)
	}
	dir, err := os.Getwd()
	if err != nil {
		return order, err
	}
	additions := control.Additions{Options: config.JVMOptions, Jars: config.Jars, Files: config.Files}.In(dir)
	added, err := additions.Load()
	if err != nil {
		return order, err
	}
	config.JVMOptions, config.Jars, config.Files = additions.Options, additions.Jars, additions.Files
	config.Brokers, config.Timers = cmp.Or(config.Brokers, 3), cmp.Or(config.Timers, harness.ShortTimers)
	config.Seed, config.Log, config.Progress = 0, nil, nil
	spelt, err := json.Marshal(config)
	java, _ := exec.LookPath("java") // The docker runtime needs none.
	parts := []string{build, string(spelt), added.Digest, java}
	for _, variable := range choosingVariables {
		parts = append(parts, os.Getenv(variable))
	}
	return apiserver.Order{Name: namePrefix + cache.Key(parts...)[:12], Config: config}, err
}

// renew fails unless a process has the name, and will keep it for the idle time.
func renew(ctx context.Context, name string, idle time.Duration) error {
	_, err := call(ctx, name, api.Renew, idle)
	return err
}

func call[In, Out any](ctx context.Context, name string, route api.Route[In, Out], in In) (out Out, _ error) {
	client, err := apiclient.Connect(ctx, name)
	if err != nil {
		return out, err
	}
	defer client.Close()
	return apiclient.Call(ctx, client, route, in)
}

// start returns once a process has the name. It may be that of another test, which started at the same time.
func (p *Program) start(ctx context.Context, order apiserver.Order, idle time.Duration) error {
	input, err := json.Marshal(order)
	if err != nil {
		return err
	}
	// A pipe would end the process at its first write after ours has gone.
	output, err := os.CreateTemp("", "kraftchaos-output-")
	if err != nil {
		return err
	}
	defer os.Remove(output.Name())
	defer output.Close()
	command := exec.CommandContext(context.WithoutCancel(ctx), p.args[0], p.args[1:]...)
	command.Dir, command.Stdin, command.Stderr = startDir, bytes.NewReader(input), output
	child.Detach(command)
	if err := command.Start(); err != nil {
		return err
	}
	ctx, failed := context.WithCancelCause(ctx)
	defer failed(nil)
	go func() {
		if err := command.Wait(); err != nil {
			said, _ := os.ReadFile(output.Name())
			failed(errmsg.New(err).With("it said", errmsg.Tail(string(said), 8)).Try("unset " + Variable))
		}
	}()
	ctx, cancel := await.Within(ctx, startLimit)
	defer cancel()
	return await.For(ctx, "it to answer", func(ctx context.Context) error { return renew(ctx, order.Name, idle) })
}
