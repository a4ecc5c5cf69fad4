package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/check"
	"github.com/slipway-ml/slipway/internal/cli/display"
	"github.com/slipway-ml/slipway/internal/config"
)

func (a *app) checkCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test an installation, and say how to fix what fails",
		Long: `Test NATS, etcd, the four processes, the registry and the cluster, and say how to fix each failure.
With -n, also test what that namespace needs, and have a node pull an image there. Nothing lasting is changed.

It asks the server, which takes an administrator's token. With --config it needs no server.
It exits 1 if a check fails, and 0 if there are only warnings.`,
		Example: `  slipway check
  slipway check -n team-a
  slipway check --config slipway.yaml -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := a.check(cmd.Context(), file)
			if err != nil {
				return err
			}
			if cmd.Context().Err() != nil {
				return exitError{cmd.Context().Err(), exitNoAnswer}
			}
			return a.printChecks(report)
		},
	}
	cmd.Flags().StringVar(&file, "config", "", "test from the settings in `FILE` (default $SLIPWAY_CONFIG, if there is no server to ask)")
	return cmd
}

func (a *app) check(ctx context.Context, file string) ([]api.Check, error) {
	if file != "" && a.server != "" {
		return nil, badInputf("--config tests without a server, so it cannot go with --server")
	}
	if file == "" {
		c, err := a.connect()
		if err == nil {
			return c.Check(ctx, a.namespace)
		} else if exitCode(err) != exitNoAnswer || os.Getenv(config.FileVariable) == "" {
			return nil, err
		}
	}
	cfg, err := config.ForServer(file, config.Default())
	if err != nil {
		return nil, BadInput(err)
	}
	complete := cfg
	complete.DataDir = "/" // serve has a default, and no check looks there
	if err := complete.Validate(); err != nil {
		return nil, BadInput(err)
	}
	return check.Direct(ctx, cfg, a.namespace), nil
}

func (a *app) printChecks(report []api.Check) error {
	counts, width := map[api.CheckResult]int{}, 0
	for _, c := range report {
		counts[c.Result]++
		width = max(width, len(c.Name))
	}
	if a.wantsJSON() {
		if err := a.printJSON(report); err != nil {
			return err
		}
	} else {
		for _, c := range report {
			text := c.Message
			if len(c.Processes) > 0 {
				text += " (" + strings.Join(c.Processes, ", ") + ")"
			}
			if c.Advice != "" {
				text += ". Fix: " + c.Advice
			}
			fmt.Fprintf(a.out, "%-7s  %-*s  %s\n", c.Result, width, c.Name, display.OneLine(text))
		}
		fmt.Fprintf(a.errs, "%d ok, %s, %d failed, %d skipped\n",
			counts[api.CheckOK], display.Count(counts[api.CheckWarning], "warning"), counts[api.CheckFailed], counts[api.CheckSkipped])
	}
	if counts[api.CheckFailed] > 0 {
		return exitWith(exitFailed)
	}
	return nil
}
