package cli

import (
	"log"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/split"
)

func (a *app) splitCommand() *cobra.Command {
	var cfg split.Config
	var listen string
	cmd := &cobra.Command{
		Use:    "split --stable HOST:PORT --canary HOST:PORT (--percent N | --percent-file FILE)",
		Short:  "Send a share of the requests to a canary",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg.Log = log.New(a.errs, "", log.LstdFlags)
			proxy, err := split.New(cfg)
			if err != nil {
				return BadInput(err)
			}
			listener, err := proxy.Listen(cmd.Context(), listen)
			if err != nil {
				return err
			}
			return proxy.Serve(cmd.Context(), listener)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&listen, "listen", ":8080", "the `ADDRESS` to listen on")
	flags.StringVar(&cfg.Stable, "stable", "", "the stable replicas' `HOST:PORT`")
	flags.StringVar(&cfg.Canary, "canary", "", "the canary's `HOST:PORT`")
	flags.IntVar(&cfg.Percent, "percent", 0, "the canary's share, `N` from 0 to 100")
	flags.StringVar(&cfg.PercentFile, "percent-file", "", "a `FILE` that holds the share, and may change")
	flags.BoolVar(&cfg.H2C, "h2c", false, "the servers speak HTTP/2 without TLS, as for gRPC")
	cmd.MarkFlagsOneRequired("percent", "percent-file")
	cmd.MarkFlagsMutuallyExclusive("percent", "percent-file")
	return cmd
}
