package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/client"
)

const checkpointPoll = 250 * time.Millisecond

func (a *app) checkpointsCommand() *cobra.Command {
	var all bool
	list := &cobra.Command{
		Use: "list", Short: "List checkpoints", Example: "  slipway checkpoints list -A -o json",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.listCheckpoints(cmd.Context(), all) },
	}
	list.Flags().BoolVarP(&all, "all-namespaces", "A", false, "in every namespace")
	var timeout time.Duration
	remove := &cobra.Command{
		Use: "delete ID", Short: "Delete a checkpoint and its dump",
		Long: `Delete a checkpoint and its dump, and wait for that. No replica is restarted.
If a component still asks for it, it is made anew: this is how to try a failed one again.`,
		Example: "  slipway checkpoints delete 3f9c0a51d27be8846c10",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.deleteCheckpoint(cmd.Context(), args[0], timeout)
		},
	}
	remove.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "stop waiting after this `DURATION`")
	cmd := &cobra.Command{
		Use: "checkpoints", Short: "List and delete the dumps of warmed-up servers (experimental)", Example: list.Example,
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(list, remove)
	return cmd
}

func (a *app) listCheckpoints(ctx context.Context, all bool) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	checkpoints, err := c.Checkpoints(ctx, a.scope(all))
	if err != nil {
		return err
	} else if a.wantsJSON() {
		return a.printJSON(checkpoints)
	} else if len(checkpoints) == 0 {
		fmt.Fprintf(a.errs, "No checkpoints%s.\n", inScope(a.scope(all)))
		return nil
	}
	rows := [][]string{{"NAMESPACE", "ID", "STATE", "STORAGE", "USED BY", "MESSAGE"}}
	for _, c := range checkpoints {
		rows = append(rows, []string{c.Namespace, c.ID, string(c.State), c.Storage, cmp.Or(strings.Join(c.UsedBy, ","), "-"), c.Message})
	}
	for i := 0; !all && i < len(rows); i++ {
		rows[i] = rows[i][1:]
	}
	return printTable(a.out, rows)
}

func (a *app) deleteCheckpoint(ctx context.Context, id string, timeout time.Duration) error {
	if id == "" {
		return badInputf("the ID is empty; `slipway checkpoints list` shows them")
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	deleted, err := c.DeleteCheckpoint(ctx, a.scope(false), id)
	if err != nil {
		return err
	} else if deleted.CreatedAt.IsZero() {
		return badInputf("there is no checkpoint %q%s; `slipway checkpoints list` shows them", id, inScope(a.scope(false)))
	}
	if err := a.awaitRemoval(ctx, c, deleted, timeout); err != nil {
		return err
	}
	if deleted.DumpKept {
		fmt.Fprintf(a.errs, "Slipway cannot remove the dump at %s, and replicas may still start from it; remove it yourself.\n", deleted.Location)
	}
	if len(deleted.UsedBy) > 0 {
		fmt.Fprintf(a.errs, "It is made anew, since it is still asked for by %s.\n", strings.Join(deleted.UsedBy, ", "))
	}
	if deleted.State = api.CheckpointDeleted; a.wantsJSON() {
		return a.printJSON(deleted)
	}
	_, err = fmt.Fprintf(a.out, "Checkpoint %s is deleted.\n", id)
	return err
}

func (a *app) awaitRemoval(ctx context.Context, c *client.Client, going api.Checkpoint, timeout time.Duration) error {
	for deadline := time.After(timeout); ; {
		all, err := c.Checkpoints(ctx, going.Namespace)
		// One that is made anew has the same ID.
		i := slices.IndexFunc(all, func(c api.Checkpoint) bool { return c.ID == going.ID && c.CreatedAt.Equal(going.CreatedAt) })
		if err != nil || i < 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			fmt.Fprintf(a.errs, "Error: the deletion goes on after %s: %s\n", timeout, cmp.Or(all[i].Message, "see `slipway checkpoints list`"))
			return exitWith(exitNoAnswer)
		case <-time.After(checkpointPoll):
		}
	}
}

// checkpointText is a line of a service's status.
func checkpointText(c api.ComponentCheckpoint) string {
	text := strings.Join(strings.Fields(c.Component+" "+c.ID+" "+string(c.State)), " ")
	if c.Message != "" {
		text += ": " + c.Message
	}
	return text
}
