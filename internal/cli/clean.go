package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kraftchaos/kraftchaos/internal/api/socket"
	"github.com/kraftchaos/kraftchaos/internal/cluster/control"
)

func (a *app) cleanCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "clean",
		Short:   "Remove what dead runs left",
		Long:    "Remove the containers, networks, volumes, folders and sockets that dead runs left. Running clusters, evidence and the caches stay.",
		Example: "  kraftchaos clean",
		Args:    cobra.NoArgs,
		Run: a.action(func(command *cobra.Command, _ []string) error {
			removed, err := control.Sweep(command.Context())
			names, socketErr := socket.Sweep(command.Context())
			for _, name := range names {
				removed = append(removed, "the socket of cluster "+name)
			}
			for _, thing := range removed {
				fmt.Fprintln(a.out, "removed", thing)
			}
			if err = errors.Join(err, socketErr); err == nil && len(removed) == 0 {
				fmt.Fprintln(a.out, "nothing was left")
			}
			return err
		}),
	}
}
