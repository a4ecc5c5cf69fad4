package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version, and the server's if one answers",
		Example:           "  slipway version\n  slipway version -o json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server := a.glance(cmd.Context())
			if a.wantsJSON() {
				return a.printJSON(struct {
					Version string    `json:"version"`
					Server  *api.Info `json:"server,omitempty"`
				}{version.String(), server})
			}
			fmt.Fprintln(a.out, "slipway", version.String())
			if server != nil {
				fmt.Fprintf(a.out, "server %s, %s target\n", server.Version, server.Target)
			}
			return nil
		},
	}
}

// glance is nil if no server answers soon.
func (a *app) glance(ctx context.Context) *api.Info {
	c, err := a.connect()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	info, err := c.Info(ctx)
	if err != nil {
		return nil
	}
	return &info
}
