package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/scenario/runner"
	"github.com/kraftchaos/kraftchaos/internal/text/syntax"
)

// remote is one command's use of a running up. It connects at the first call, so that bad arguments are reported first.
type remote struct {
	*app
	name   string
	client *apiclient.Client
}

// remoteCommand completes a command that calls the API of a running up.
func (a *app) remoteCommand(command *cobra.Command, run func(r *remote, ctx context.Context, args []string) error) *cobra.Command {
	r := &remote{app: a}
	command.Flags().StringVar(&r.name, "name", defaultName, "the cluster's `name`")
	_ = command.RegisterFlagCompletionFunc("name", func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		names, _ := socket.List(command.Context())
		return names, cobra.ShellCompDirectiveNoFileComp
	})
	command.Run = func(command *cobra.Command, args []string) {
		r.failRemote(run(r, command.Context(), args))
		if r.client != nil {
			r.client.Close()
		}
	}
	return command
}

// failRemote is fail for an error that may come from the API. With --json it is printed also after a partial result.
func (a *app) failRemote(err error) {
	if err == nil {
		return
	}
	outcome := runner.OfError(err)
	if remote, ok := errors.AsType[*api.Error](err); ok && (remote.Kind == api.Broken || remote.Kind == api.Inconclusive) {
		_ = outcome.UnmarshalText([]byte(remote.Kind))
		a.addOutcome(outcome)
		fmt.Fprintf(a.err, "%s: %s\n", outcome, err)
	} else {
		a.fail(err)
	}
	if a.json {
		a.printError(outcome, err.Error())
	}
}

func call[In, Out any](ctx context.Context, r *remote, route api.Route[In, Out], in In) (out Out, err error) {
	if r.client == nil {
		if r.client, err = connect(ctx, r.name); err != nil {
			return out, err
		}
	}
	return apiclient.Call(ctx, r.client, route, in)
}

func (a *app) statusCommand() *cobra.Command {
	return a.remoteCommand(&cobra.Command{
		Use: "status", Short: "Show a running cluster's nodes, quorum, leaders and faults", Args: cobra.NoArgs,
		Example: "  kraftchaos status\n  kraftchaos status --name big --json",
	}, func(r *remote, ctx context.Context, _ []string) error {
		now, err := call(ctx, r, statusRoute, api.None{})
		if text := now.Text; err == nil {
			now.Text = ""
			r.print(now, text)
		}
		return err
	})
}

func (a *app) injectCommand() *cobra.Command {
	return a.remoteCommand(&cobra.Command{
		Use:   "inject FAULT...",
		Short: "Inject a fault into a running cluster",
		Long: `Inject a fault into a running cluster, and return once its effect is seen.

A fault is KIND [TARGET] [option=value ...]. To inject several, put each in quotes.
Targets: node:ID, leader:TOPIC/P, follower:TOPIC/P, active-controller, standby-controller, coordinator:GROUP,
txn-coordinator:ID, brokers, controllers, minority, majority, any-broker, rack:NAME, app:NAME, app:NAME/N,
app:NAME/any.`,
		Example: `  kraftchaos inject kill leader:orders/0
  kraftchaos inject isolate leader:orders/0 traffic=controller,replication
  kraftchaos inject error api=Produce code=NOT_LEADER_OR_FOLLOWER times=3
  kraftchaos inject 'pause active-controller' 'latency node:2 delay=200ms'
  kraftchaos inject lose-quorum`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}, (*remote).inject)
}

func (r *remote) inject(ctx context.Context, args []string) error {
	faults, err := parseWords(args, chaos.Parse)
	if err != nil {
		return err
	}
	for _, fault := range faults {
		injected, err := call(ctx, r, injectRoute, api.Injection{Spelling: fault.String()})
		if err != nil {
			return err
		}
		state := "in force"
		if !injected.InForce {
			state = "done"
		} else if injected.Armed {
			state = "armed"
		}
		r.print(injected, state+": "+injected.Text+"\n")
	}
	return nil
}

func (a *app) healCommand() *cobra.Command {
	return a.remoteCommand(&cobra.Command{
		Use: "heal [FAULT...]", Short: "Heal every fault of a running cluster, or those that are named",
		Long: "Heal every fault of a running cluster, or those that are named: each by the number that status shows, or by the start of its spelling.\n" +
			"If a start fits several faults, nothing is healed. It does not wait for the nodes to rejoin; await healthy does.",
		Example: "  kraftchaos heal\n  kraftchaos heal 2\n  kraftchaos heal kill leader", ValidArgsFunction: cobra.NoFileCompletions,
	}, (*remote).heal)
}

// heal reads the arguments as inject does. A reading that is refused heals nothing.
func (r *remote) heal(ctx context.Context, args []string) error {
	var several healRequest
	for _, arg := range args {
		several.Faults = append(several.Faults, reference(arg))
	}
	request := several
	if len(args) > 1 && !hasSpace(args[0]) {
		request = healRequest{[]reference{reference(joinWords(args))}}
	}
	response, err := call(ctx, r, healRoute, request)
	if len(request.Faults) < len(args) && errors.Is(err, harness.ErrInvalid) {
		if again, againErr := call(ctx, r, healRoute, several); !errors.Is(againErr, harness.ErrInvalid) {
			response, err = again, againErr
		}
	}
	text := ""
	for _, fault := range response.Healed {
		if text += "healed: " + fault.Text; fault.MetNoTraffic {
			text += "; no traffic had met it"
		}
		text += "\n"
	}
	if text != "" || err == nil {
		r.print(response, cmp.Or(text, "no fault is in force\n"))
	}
	return err
}

func (a *app) awaitCommand() *cobra.Command {
	var within time.Duration
	command := a.remoteCommand(&cobra.Command{
		Use: "await CONDITION", Short: "Wait for a condition in a running cluster", Args: cobra.MinimumNArgs(1),
		Long: `Wait for a condition in a running cluster. If the time runs out it exits with 3, or with 1 if the workload or
a flow of up's file stalled while the cluster could serve.

Conditions: healthy, quorum, new-controller, new-leader TOPIC/P, acks N [topic=T], processed N [topic=T],
arrived N, hits N [of=FAULT]. Records count from now on: those of the file's workload, or else of all clients.`,
		Example:           "  kraftchaos await new-leader orders/0\n  kraftchaos await --within 30s acks 100 topic=orders",
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(r *remote, ctx context.Context, args []string) error {
		condition := joinWords(args)
		if len(args) == 1 {
			condition = args[0]
		}
		if _, err := file.ParseAwait(condition); err != nil {
			return err
		}
		met, err := call(ctx, r, awaitRoute, awaitRequest{condition, duration(within)})
		if err == nil {
			r.print(met, fmt.Sprintf("met after %.3fs: %s\n", met.Seconds, met.Condition))
		}
		return err
	})
	command.Flags().DurationVar(&within, "within", 0, "how long to wait (default the cluster's timeout)")
	return command
}

func (a *app) verifyCommand() *cobra.Command {
	var within time.Duration
	var request verifyRequest
	command := a.remoteCommand(&cobra.Command{
		Use: "verify [CHECK...]", Short: "Judge what clients have done so far in a running cluster",
		Long: `Judge what clients have done so far in a running cluster, with the exit codes of run.

The clients may keep running: a record in flight is never called lost. With no CHECK, it takes those of the file
that was given to up. Put a check that has options in quotes, unless it is the only one.`,
		Example:           "  kraftchaos verify no-loss no-duplicates\n  kraftchaos verify --topic orders all-consumed 'recovers-within 15s'",
		ValidArgsFunction: cobra.FixedCompletions(check.Names(), cobra.ShellCompDirectiveNoFileComp),
	}, func(r *remote, ctx context.Context, args []string) error {
		checks, err := parseWords(args, check.Parse)
		if err != nil {
			return invalid("%w", err)
		}
		for _, c := range checks {
			request.Checks = append(request.Checks, c.Name)
		}
		request.Within = duration(within)
		result, err := call(ctx, r, verifyRoute, request)
		if err == nil {
			r.print(result, r.paint(result.Outcome, result.Text))
			r.addOutcome(result.Outcome)
		}
		return err
	})
	command.Flags().DurationVar(&within, "within", 0, "the longest wait for records in flight (default as long as they move)")
	command.Flags().StringSliceVar(&request.Topics, "topic", nil, "judge only the records of this `topic`; may be repeated")
	return command
}

func (a *app) downCommand() *cobra.Command {
	return a.remoteCommand(&cobra.Command{
		Use: "down", Short: "End a running cluster, and wait until it is gone", Args: cobra.NoArgs,
		Example: "  kraftchaos down\n  kraftchaos down --name big",
	}, func(r *remote, ctx context.Context, _ []string) error {
		ended, err := call(ctx, r, downRoute, api.None{})
		if ended.Name != "" {
			r.print(ended, ended.String())
		}
		return err
	})
}

func hasSpace(arg string) bool { return len(strings.Fields(arg)) > 1 }

func joinWords(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = syntax.Quote(arg)
	}
	return strings.Join(words, " ")
}

// parseWords reads the arguments as the words of one fault or check. If the first contains a space, or if only that
// reading is valid, each argument is one of its own.
func parseWords[T any](args []string, parse func(string) (T, error)) ([]T, error) {
	each, errs := make([]T, len(args)), make([]error, len(args))
	for i, arg := range args {
		each[i], errs[i] = parse(arg)
	}
	several := errors.Join(errs...)
	if len(args) == 0 || slices.ContainsFunc(args, func(arg string) bool { return hasSpace(arg) && !strings.Contains(strings.Fields(arg)[0], "=") }) {
		return each, several
	}
	one, err := parse(joinWords(args))
	if err != nil && several == nil {
		return each, nil
	}
	return []T{one}, err
}

func connect(ctx context.Context, name string) (*apiclient.Client, error) {
	if err := socket.CheckName(name); err != nil {
		return nil, invalid("%w", err)
	}
	client, err := apiclient.Connect(ctx, name)
	if !errors.Is(err, socket.ErrNotFound) {
		return client, err
	}
	if running, _ := socket.List(ctx); len(running) > 0 {
		return nil, invalid("no cluster named %s is up; give --name one of %s", name, strings.Join(running, ", "))
	}
	return nil, invalid("no cluster named %s is up; start it with %s", name, commandFor(name, "up"))
}
