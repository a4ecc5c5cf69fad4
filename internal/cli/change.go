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
			return a.ask(cmd.Context(), args[0], wait, request{event: events.RequestRolledBack, data: options})
		},
	}
	cmd.Flags().IntVar(&options.To, "to", 0, "the `REVISION` to return to; see slipway history")
	wait.register(cmd)
	return cmd
}

func (a *app) deleteCommand() *cobra.Command {
	var wait waiting
	var cascade bool
	cmd := &cobra.Command{
		Use:   "delete NAME",
		Short: "Remove a service or an attached model, and wait until it is gone",
		Long: `Remove a service or an attached model, and wait until it is gone. It is no error
if it does not exist. A host that has models attached needs --cascade.`,
		Example:           "  slipway delete iris\n  slipway delete iris -n team-a --no-wait\n  slipway delete zoo --cascade",
		Args:              oneName,
		ValidArgsFunction: a.completeServices,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.ask(cmd.Context(), args[0], wait, request{event: events.RequestDeleted, data: events.DeleteOptions{Cascade: &cascade}, quiet: true})
		},
	}
	cmd.Flags().BoolVar(&cascade, "cascade", false, "also delete the models that are attached to the service")
	wait.register(cmd)
	return cmd
}
