package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cli/display"
	"github.com/slipway-ml/slipway/internal/client"
	"github.com/slipway-ml/slipway/internal/store"
)

type gcOptions struct {
	all, dryRun bool
	// A Job gives these, to collect the claim that it has mounted.
	job   bool
	store string
	keep  []string
}

func (a *app) gcCommand() *cobra.Command {
	var o gcOptions
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Remove stored models that nothing needs",
		Long: `Remove from a namespace's store the models that nothing needs. It keeps those of running
replicas, of revisions in progress, and of each service's last three Ready revisions.`,
		Example:           "  slipway gc --dry-run\n  slipway gc -A",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.job {
				collected, err := o.collectStore(cmd.Context())
				return a.endJob(api.JobLine{Collected: &collected}, err)
			}
			return a.gc(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.all, "all-namespaces", "A", false, "in every namespace")
	flags.BoolVar(&o.dryRun, "dry-run", false, "only say what would be removed")
	flags.BoolVar(&o.job, "job", false, "")
	flags.StringVar(&o.store, "store", "", "")
	flags.StringArrayVar(&o.keep, "keep", nil, "")
	for _, name := range []string{"job", "store", "keep"} {
		flags.Lookup(name).Hidden = true
	}
	cmd.MarkFlagsRequiredTogether("job", "store")
	return cmd
}

func (o gcOptions) collectStore(ctx context.Context) (api.Collected, error) {
	st, err := store.Open(o.store)
	if err != nil {
		return api.Collected{}, err
	}
	return st.Collect(ctx, func() ([]string, error) { return o.keep, nil }, o.dryRun)
}

func (a *app) gc(ctx context.Context, o gcOptions) error {
	if len(o.keep) > 0 {
		return badInputf("gc takes no --keep: the server knows what is needed")
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	stores, err := c.Collect(ctx, a.scope(o.all), o.dryRun)
	if refused, ok := errors.AsType[*client.Error](err); ok && refused.Code == http.StatusServiceUnavailable {
		return errors.New(refused.Error()) // the server is there, so this is no outage
	} else if err != nil {
		return err
	}
	if a.wantsJSON() {
		return a.printJSON(stores)
	}
	if len(stores) == 0 {
		fmt.Fprintln(a.errs, "There is no store yet.")
	}
	verb := "removed"
	if o.dryRun {
		verb = "would remove"
	}
	for _, s := range stores {
		fmt.Fprintf(a.out, "%s: %s %s (%s), and keeps %s (%s)\n", s.Namespace, verb,
			display.Count(len(s.Trees), "model"), display.Bytes(s.Bytes), display.Count(s.KeptTrees, "model"), display.Bytes(s.KeptBytes))
		for _, digest := range s.Trees {
			fmt.Fprintln(a.out, " ", digest)
		}
	}
	return nil
}
