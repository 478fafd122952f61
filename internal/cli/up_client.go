package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/internal/api"
	"github.com/kraftchaos/kraftchaos/internal/api/apiclient"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/text/syntax"
)

// remoteCommand completes a command that calls the API of a running up. run gets the faults among the arguments.
func (a *app) remoteCommand(command *cobra.Command, run func(context.Context, *apiclient.Client, []chaos.Fault) error) *cobra.Command {
	name := command.Flags().String("name", defaultName, "the cluster's `name`")
	_ = command.RegisterFlagCompletionFunc("name", func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		names, _ := socket.List(command.Context())
		return names, cobra.ShellCompDirectiveNoFileComp
	})
	command.Run = a.action(func(command *cobra.Command, args []string) error {
		faults, err := parseFaults(command.Name(), args)
		if err != nil {
			return err
		}
		client, err := connect(command.Context(), *name)
		if err != nil {
			return err
		}
		defer client.Close()
		return run(command.Context(), client, faults)
	})
	return command
}

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "status", Short: "Show a running cluster's nodes, quorum, leaders and faults", Args: cobra.NoArgs,
		Example: "  kraftchaos status\n  kraftchaos status --name big --json",
	}
	asJSON := command.Flags().Bool("json", false, "print a line of JSON")
	return a.remoteCommand(command, func(ctx context.Context, client *apiclient.Client, _ []chaos.Fault) error {
		now, err := apiclient.Call(ctx, client, statusRoute, api.None{})
		switch {
		case err != nil:
		case *asJSON:
			now.Text = ""
			a.printJSON(now)
		default:
			fmt.Fprint(a.out, now.Text)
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
txn-coordinator:ID, brokers, controllers, minority, majority, any-broker.`,
		Example: `  kraftchaos inject kill leader:orders/0
  kraftchaos inject isolate leader:orders/0 traffic=controller,replication
  kraftchaos inject error api=Produce code=NOT_LEADER_OR_FOLLOWER times=3
  kraftchaos inject 'pause active-controller' 'latency node:2 delay=200ms'
  kraftchaos inject lose-quorum`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}, a.inject)
}

func (a *app) inject(ctx context.Context, client *apiclient.Client, faults []chaos.Fault) error {
	for _, fault := range faults {
		injected, err := apiclient.Call(ctx, client, injectRoute, api.Injection{Spelling: fault.String()})
		switch {
		case err != nil:
			return err
		case !injected.InForce:
			fmt.Fprintln(a.out, "done:", injected.Text)
		case injected.Armed:
			fmt.Fprintln(a.out, "armed:", injected.Text)
		default:
			fmt.Fprintln(a.out, "in force:", injected.Text)
		}
	}
	return nil
}

func (a *app) healCommand() *cobra.Command {
	return a.remoteCommand(&cobra.Command{
		Use: "heal [FAULT...]", Short: "Heal every fault of a running cluster, or those that are named",
		Example: "  kraftchaos heal\n  kraftchaos heal kill leader:orders/0", ValidArgsFunction: cobra.NoFileCompletions,
	}, a.heal)
}

func (a *app) heal(ctx context.Context, client *apiclient.Client, faults []chaos.Fault) error {
	healed, err := apiclient.Call(ctx, client, healRoute, healRequest{faults})
	for _, fault := range healed {
		if fault.MetNoTraffic {
			fault.Text += "; no traffic had met it"
		}
		fmt.Fprintln(a.out, "healed:", fault.Text)
	}
	if len(healed) == 0 && err == nil {
		fmt.Fprintln(a.out, "no fault is in force")
	}
	return err
}

func (a *app) downCommand() *cobra.Command {
	return a.remoteCommand(&cobra.Command{
		Use: "down", Short: "End a running cluster, and wait until it is gone", Args: cobra.NoArgs,
		Example: "  kraftchaos down\n  kraftchaos down --name big",
	}, func(ctx context.Context, client *apiclient.Client, _ []chaos.Fault) error {
		ended, err := apiclient.Call(ctx, client, downRoute, api.None{})
		if ended.Name != "" {
			fmt.Fprint(a.out, ended)
		}
		return err
	})
}

// parseFaults reads the arguments as the words of one fault. If the first contains a space, or if only that
// reading is valid, each argument is a fault of its own.
func parseFaults(command string, args []string) ([]chaos.Fault, error) {
	if len(args) == 0 || command == "heal" && slices.Equal(args, []string{file.All}) {
		return nil, nil
	}
	faults, errs := make([]chaos.Fault, len(args)), make([]error, len(args))
	words := make([]string, len(args))
	for i, arg := range args {
		faults[i], errs[i] = chaos.Parse(arg)
		words[i] = syntax.Quote(arg)
	}
	several := errors.Join(errs...)
	if len(strings.Fields(args[0])) > 1 {
		return faults, several
	}
	one, err := chaos.Parse(strings.Join(words, " "))
	if err != nil && several == nil {
		return faults, nil
	}
	return []chaos.Fault{one}, err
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
