package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraftchaos/kraftchaos/chaos"
	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/scenario/file"
	"github.com/kraftchaos/kraftchaos/internal/text/syntax"
)

// remoteCommand completes a command that acts on the cluster of an up in another process.
func (a *app) remoteCommand(command *cobra.Command, show func(answer)) *cobra.Command {
	name := command.Flags().String("name", defaultName, "the cluster's `name`")
	_ = command.RegisterFlagCompletionFunc("name", func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		names, _ := socket.List(command.Context())
		return names, cobra.ShellCompDirectiveNoFileComp
	})
	command.Run = a.does(func(command *cobra.Command, args []string) error {
		faults, err := parseFaults(command.Name(), args)
		if err != nil {
			return err
		}
		got, err := ask(command.Context(), *name, request{Command: command.Name(), Faults: faults})
		if err != nil {
			return err
		}
		show(got)
		if a.conclude(got.Outcome); got.Error != "" {
			fmt.Fprintln(a.err, got.Error)
		}
		return nil
	})
	return command
}

func (a *app) printAnswer(got answer) { fmt.Fprint(a.out, got.Text) }

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "status", Short: "Show a running cluster's nodes, quorum, leaders and faults", Args: cobra.NoArgs,
		Example: "  kraftchaos status\n  kraftchaos status --name big --json",
	}
	asJSON := command.Flags().Bool("json", false, "print a line of JSON")
	return a.remoteCommand(command, func(got answer) {
		switch {
		case got.Error != "":
		case *asJSON:
			a.printJSON(got.Status)
		default:
			a.printAnswer(got)
		}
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
	}, a.printAnswer)
}

func (a *app) healCommand() *cobra.Command {
	return a.remoteCommand(&cobra.Command{
		Use: "heal [FAULT...]", Short: "Heal every fault of a running cluster, or those that are named",
		Example: "  kraftchaos heal\n  kraftchaos heal kill leader:orders/0", ValidArgsFunction: cobra.NoFileCompletions,
	}, a.printAnswer)
}

func (a *app) downCommand() *cobra.Command {
	return a.remoteCommand(&cobra.Command{
		Use: "down", Short: "End a running cluster, and wait until it is gone", Args: cobra.NoArgs,
		Example: "  kraftchaos down\n  kraftchaos down --name big",
	}, a.printAnswer)
}

// parseFaults takes the arguments for the words of one fault, unless the first has spaces, or they only make sense as several.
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

func ask(ctx context.Context, name string, r request) (got answer, err error) {
	if err := socket.CheckName(name); err != nil {
		return got, invalid("%w", err)
	}
	conn, err := socket.Dial(ctx, name, commandsPurpose)
	if errors.Is(err, socket.ErrNotFound) {
		if running, _ := socket.List(ctx); len(running) > 0 {
			return got, invalid("no cluster named %s is up; give --name one of %s", name, strings.Join(running, ", "))
		}
		return got, invalid("no cluster named %s is up; start it with %s", name, addressed(name, "up"))
	}
	if err != nil {
		return got, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err = json.NewEncoder(conn).Encode(r); err == nil {
		err = json.NewDecoder(conn).Decode(&got)
	}
	if err != nil {
		return got, cmp.Or(context.Cause(ctx), fmt.Errorf("cluster %s gave no answer: %w; see the terminal of kraftchaos up", name, err))
	}
	_, _ = io.Copy(io.Discard, conn)
	return got, nil
}
