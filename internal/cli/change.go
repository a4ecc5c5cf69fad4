package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/pkg/events"
)

func (a *app) rollbackCommand() *cobra.Command {
	var wait waiting
	var options events.RollbackOptions
	cmd := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Make a new revision with an earlier one's spec and pins",
		Long: `Make a new revision with an earlier one's spec and pins, and wait for it. The
default is the latest revision that was ever Ready, the newest excepted.`,
		Example:           "  slipway rollback iris\n  slipway rollback iris --to 2 -n team-a",
		Args:              oneName,
		ValidArgsFunction: a.completeServices,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := atLeastOne(cmd, "to"); err != nil {
				return err
			}
			c, ref, err := a.service(args[0])
			if err != nil {
				return err
			}
			return a.perform(cmd.Context(), c, wait, request{ref: ref, event: events.RequestRolledBack, data: options})
		},
	}
	cmd.Flags().IntVar(&options.To, "to", 0, "the `REVISION` to return to; see slipway history")
	wait.register(cmd)
	return cmd
}

func (a *app) deleteCommand() *cobra.Command {
	var wait waiting
	cmd := &cobra.Command{
		Use:               "delete NAME",
		Short:             "Remove a service, and wait until it is gone",
		Long:              "Remove a service, and wait until it is gone. It is no error if the service does not exist.",
		Example:           "  slipway delete iris\n  slipway delete iris -n team-a --no-wait",
		Args:              oneName,
		ValidArgsFunction: a.completeServices,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, ref, err := a.service(args[0])
			if err != nil {
				return err
			}
			return a.perform(cmd.Context(), c, wait, request{ref: ref, event: events.RequestDeleted, quiet: true})
		},
	}
	wait.register(cmd)
	return cmd
}
