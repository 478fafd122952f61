package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/api/apiserver"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/session"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
	"github.com/kraftchaos/kraftchaos/internal/text/syntax"
)

// defaultName is the default of --name.
const defaultName = "default"

type upFlags struct {
	name, artifacts string
	cluster         file.Cluster
	seed            uint64
	settings        []string
	topics          []string
	json            bool
}

func (a *app) upCommand() *cobra.Command {
	var f upFlags
	command := &cobra.Command{
		Use:   "up",
		Short: "Start a cluster to break by hand, and watch it",
		Long: `Start a cluster to break by hand, and watch it.

It stays in the foreground. Use status, inject, heal and down from another terminal. On exit it
cleans up, keeps the report, and saves what was done as a scenario that replays it.`,
		Example: `  kraftchaos up --topic orders
  kraftchaos up --name big --brokers 4 --controllers 3 --port 9092 --topic orders:6 --set compression.type=lz4`,
		Args: cobra.NoArgs,
		Run:  a.action(func(command *cobra.Command, _ []string) error { return a.up(command.Context(), f) }),
	}
	flags := command.Flags()
	flags.StringVar(&f.name, "name", defaultName, "the cluster's `name`, so that several can run at once")
	flags.IntVar(&f.cluster.Brokers, "brokers", 3, "the number of brokers")
	flags.IntVar(&f.cluster.Controllers, "controllers", 0, "the number of dedicated controllers: 1, 3 or 5 (default none; brokers are controllers too)")
	flags.BoolVar(&f.cluster.DynamicQuorum, "dynamic-quorum", false, "keep the voters in the metadata log, where they can be changed")
	flags.StringVar(&f.cluster.Kafka, "kafka", "", "the `version` of Kafka (default $KRAFTCHAOS_KAFKA, or 4.4.0)")
	flags.StringVar(&f.cluster.Runtime, "runtime", "", "`docker` or local (default $KRAFTCHAOS_RUNTIME, or docker if an engine answers)")
	flags.StringVar(&f.cluster.Timers, "timers", "", "`short` timers, which is the default, or kafka for Kafka's own")
	flags.IntVar(&f.cluster.Port, "port", 0, "the bootstrap port of broker 1; the other brokers use the next ports (default free ports)")
	flags.StringArrayVar(&f.settings, "set", nil, "a Kafka property for every node, as `KEY=VALUE`; may be repeated")
	flags.StringSliceVar(&f.topics, "topic", nil, "create a topic, as `NAME[:PARTITIONS]`; may be repeated")
	flags.Uint64Var(&f.seed, "seed", 0, "the `number` that decides random targets")
	flags.StringVar(&f.artifacts, "artifacts", "", "the `folder` for evidence (default $KRAFTCHAOS_ARTIFACTS, or artifacts)")
	flags.BoolVar(&f.json, "json", false, "print one line of JSON once the cluster is usable, and the rest on standard error")
	completeWith(command, "runtime", control.Runtimes...)
	completeWith(command, "timers", string(harness.ShortTimers), string(harness.KafkaTimers))
	return command
}

// scenario returns what the flags ask for, or all their problems.
func (f upFlags) scenario() (file.Scenario, error) {
	s := file.Scenario{Version: file.Version, Name: f.name, Seed: f.seed, Cluster: f.cluster}
	problems := []error{socket.CheckName(f.name)}
	if f.cluster.Brokers == 0 {
		problems = append(problems, errors.New("--brokers 0 would start nothing; use at least 1"))
	}
	settings := map[string]string{}
	for _, setting := range f.settings {
		if key, value, whole := strings.Cut(setting, "="); whole {
			settings[key], s.Cluster.Settings = value, settings
		} else {
			problems = append(problems, fmt.Errorf("--set %q has no value; write KEY=VALUE", setting))
		}
	}
	for _, text := range f.topics {
		name, digits, sized := strings.Cut(text, ":")
		partitions, _ := strconv.Atoi(digits)
		if _, repeated := s.Topic(name); name == "" || sized && partitions < 1 || repeated {
			problems = append(problems, fmt.Errorf("--topic %q is not a new name, or one with a number of partitions such as orders:3", text))
		}
		s.Topics = append(s.Topics, file.Topic{Name: name, Partitions: partitions})
	}
	var errs []error
	if err := errors.Join(problems...); err != nil {
		errs = append(errs, invalid("%w", err))
	}
	errs = append(errs, s.Config().Validate())
	for _, topic := range s.Topics {
		errs = append(errs, topic.Topic().Validate(min(max(f.cluster.Brokers, 1), kraft.MaxNodeID)))
	}
	return s, errors.Join(errs...)
}

func (a *app) up(ctx context.Context, f upFlags) error {
	a.endsByInterrupt = true
	s, err := f.scenario()
	if err != nil {
		return err
	}
	server, err := apiserver.Listen(ctx, f.name)
	if errors.Is(err, socket.ErrInUse) {
		return invalid("a cluster named %s is already up; choose another --name, or end it with %s", f.name, commandFor(f.name, "down"))
	}
	if err != nil {
		return err
	}
	defer server.Close()

	human := a.out
	if f.json {
		human = a.err
	}
	view := newLiveView(human, !f.json)
	config, options := s.Config(), session.Options{Name: f.name, Artifacts: f.artifacts, Keep: true}
	config.Log, config.Progress = view, a.err
	ctx, end := context.WithCancel(ctx)
	defer end()
	running := serveCommands(server, s, end)
	cluster, err := harness.Start(ctx, config)
	if err != nil {
		return a.failedUp(ctx, running, config, options, err)
	}
	if err = running.begin(ctx, cluster, options); err == nil {
		server.ServeLeases(cluster)
		a.announceUp(ctx, running, f.json, human)
		view.follow(ctx, running)
	}
	ended, err := running.end(cmp.Or(context.Cause(cluster.Context()), unlessCanceled(ctx, err)))
	fmt.Fprint(human, ended)
	return err
}

// unlessCanceled drops the error if ctx has ended.
func unlessCanceled(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *app) failedUp(ctx context.Context, running *upCluster, config harness.Config, options session.Options, err error) error {
	if err = unlessCanceled(ctx, err); err != nil {
		page, _ := session.KeepFailedStart(config, options, err)
		err = errmsg.New(err).With("evidence", page)
	}
	close(running.ended)
	return err
}

func (a *app) announceUp(ctx context.Context, s *upCluster, asJSON bool, human io.Writer) {
	now, _ := s.status(ctx)
	if asJSON {
		a.printJSON(now)
	}
	target := "node:1"
	if len(s.plan.Topics) > 0 {
		target = "leader:" + s.plan.Topics[0].Name + "/0"
	}
	tries := []string{commandFor(now.Name, "inject", "kill", target), commandFor(now.Name, "status"), commandFor(now.Name, "heal"), commandFor(now.Name, "down")}
	fmt.Fprintf(human, "\n%s is up\n%s\n", now.Name, errmsg.Table(append(now.addresses(), errmsg.Line{Label: "try", Text: strings.Join(tries, "\n")})))
}

// commandFor returns a command line that acts on the named cluster.
func commandFor(name, command string, args ...string) string {
	words := []string{"kraftchaos", command}
	if name != defaultName {
		words = append(words, "--name", name)
	}
	return syntax.Shell(append(words, args...)...)
}
