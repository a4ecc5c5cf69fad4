package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/cli"
	"github.com/slipway-ml/slipway/internal/dev"
	"github.com/slipway-ml/slipway/internal/fault"
)

func devCommand() *cobra.Command {
	var o dev.Options
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run all of Slipway on this machine",
		Long: `Run NATS, etcd, a registry and the four processes, with all their state in one directory.

Services run as processes on this machine, with no isolation, unless --kubeconfig names a cluster.`,
		Example: `  slipway dev
  slipway dev --scale seeder=3
  slipway dev --dir ./state --kubeconfig ~/.kube/config --registry localhost:5001`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f := cmd.Flags()
			if f.Changed("workers") && o.Workers < 1 || f.Changed("retry-for") && o.RetryFor < 0 {
				return cli.BadInput(errors.New("--workers must be at least 1, and --retry-for cannot be negative"))
			}
			if f.Changed("retry-for") {
				o.RetryFor = max(o.RetryFor, 1) // zero would read as unset
			}
			o.Out, o.Err = cmd.OutOrStdout(), cmd.ErrOrStderr()
			err := dev.Run(cmd.Context(), o)
			if err != nil && fault.Of(err).Reason == fault.InvalidRequest {
				return cli.BadInput(err)
			}
			return err
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.Dir, "dir", "", "keep all state in `DIR` (default $SLIPWAY_DIR, else ~/.slipway)")
	f.StringVar(&o.Listen, "listen", "", "the API's `ADDR`; port 0 picks free ports once (default 127.0.0.1:7420)")
	f.StringToIntVar(&o.Scale, "scale", nil, "run N of a process, as `PROCESS=N`; can repeat")
	f.Lookup("scale").DefValue = "" // or the help says "default []"
	f.StringVar(&o.Kubeconfig, "kubeconfig", "", "deploy to the cluster in this `FILE`")
	f.StringVar(&o.Registry, "registry", "", "a registry that the cluster can pull from, as `HOST:PORT`")
	f.StringVar(&o.ConfigFile, "config", "", configUsage)
	f.IntVar(&o.Workers, "workers", 0, "each process runs `N` tasks at once (default 8)")
	f.DurationVar(&o.RetryFor, "retry-for", 0, "retry a transient failure for this `DURATION` (default 30s)")
	return cmd
}
