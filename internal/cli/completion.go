package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/pkg/events"
)

// glanceTimeout bounds a question to the server that a command can do without.
const glanceTimeout = 3 * time.Second

// addHelpAndCompletion adds cobra's own commands. As they come, they exit 0 on a name that they do not know.
func addHelpAndCompletion(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  slipway help apply"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.Example = "  source <(slipway completion bash)\n  slipway completion fish > ~/.config/fish/completions/slipway.fish"
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(fmt.Sprintf("complete --%s: %v", name, err)) // the flag is misspelled in this package
	}
}

func (a *app) completeServices(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	kind := prefix[:strings.Index(prefix, "/")+1]
	return a.completeFrom(cmd.Context(), a.scope(false), prefix, func(s api.Status) string {
		if kind != "" && !strings.EqualFold(kind, s.Kind+"/") {
			return ""
		}
		return kind + s.Name
	})
}

func (a *app) completeNamespaces(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeFrom(cmd.Context(), a.scope(true), prefix, func(s api.Status) string { return s.Namespace })
}

func (a *app) completeFrom(ctx context.Context, namespace, prefix string, word func(api.Status) string) ([]string, cobra.ShellCompDirective) {
	c, err := a.connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	services, _ := c.List(ctx, namespace) // a shell has nowhere to show an error
	var words []string
	for _, s := range services {
		// A shell may evaluate what it is offered, so it is offered only DNS labels.
		if w := word(s); strings.HasPrefix(w, prefix) && events.ModelService(s.Namespace, s.Name).Validate() == nil {
			words = append(words, w)
		}
	}
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}
