package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/initializer"
	"github.com/slipway-ml/slipway/internal/source"
)

func (a *app) initializeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "initialize URI DIR [URI DIR]...",
		Short: "Stand in for KServe's or Seldon's storage initializer",
		Long: `Fetch each URI into its DIR as the storage initializers of KServe and Seldon do,
with their variables, and check every byte. The word "initialize" may be left
out, so Slipway's image takes the place of theirs as it is.

Unlike fetch, it unpacks a lone archive unasked, leaves DIR's other files
alone, and leaves the model writable.`,
		Example: `  slipway initialize s3://models/iris /mnt/models
  slipway hf://openai-community/gpt2 /mnt/models s3://adapters/sql /mnt/models/sql`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args)%2 != 0 || slices.Contains(args, "") {
				return errors.New("initialize takes pairs of a URI and a DIR")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := config.Load("", config.Default())
			if err != nil {
				return BadInput(err)
			}
			var pairs []initializer.Pair
			for pair := range slices.Chunk(args, 2) {
				pairs = append(pairs, initializer.Pair{URI: pair[0], Dir: pair[1]})
			}
			in := initializer.Initializer{
				Environment: source.Environment(), Limits: cfg.Limits, IdleTimeout: cfg.Sources.IdleTimeout,
				Log: func(line string) { fmt.Fprintln(a.errs, line) },
			}
			return withReason(in.Run(cmd.Context(), pairs))
		},
	}
}

// withInitialize supplies the command that KServe and Seldon do not know to give.
// No command's name has a colon or a slash, so a mistyped one is still reported as such.
func withInitialize(args []string) []string {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return args
	}
	if strings.Contains(args[0], ":") || len(args) > 1 && strings.Contains(args[0], "/") {
		return append([]string{"initialize"}, args...)
	}
	return args
}
