package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/inpod"
	"github.com/slipway-ml/slipway/internal/registry"
)

// buildJobCommand is what the two containers of a build Job run. Both print lines of JSON.
func (a *app) buildJobCommand() *cobra.Command {
	var plainHTTP bool
	prepare := &cobra.Command{
		Use: "prepare REPOSITORY@DIGEST", Short: "Lay out the build that an artifact describes", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.endJob(api.JobLine{}, prepareBuild(cmd.Context(), args[0], plainHTTP))
		},
	}
	prepare.Flags().BoolVar(&plainHTTP, "plain-http", false, "the artifact's registry has no TLS")
	run := &cobra.Command{
		Use: "run", Short: "Run the engine on what prepare laid out", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := &jobLog{app: a}
			digest, err := inpod.Build(cmd.Context(), engine.Output{Log: log.note, Progress: log.progress})
			return a.endJob(api.JobLine{Built: digest}, err)
		},
	}
	cmd := &cobra.Command{Use: "build-job", Short: "Build an image in a Job's pod", Hidden: true}
	cmd.AddCommand(prepare, run)
	return cmd
}

func prepareBuild(ctx context.Context, plan string, plainHTTP bool) error {
	repository, digest, _ := strings.Cut(plan, "@")
	artifacts, err := registry.OpenArtifacts(repository, plainHTTP)
	if err != nil {
		return err
	}
	return inpod.Prepare(ctx, artifacts, digest)
}
