package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// unheeded lists the global flags that mean nothing to a command. It takes
// them all the same, so that one alias or wrapper serves every command.
func unheeded(cmd *cobra.Command) []string {
	connecting := []string{"server", "token", "token-file", "ca-file"}
	switch cmd.Name() {
	case "init", "validate", "render", "import":
		return connecting
	case "fetch", "backup", "restore":
		return append(connecting, "namespace")
	case "dev", "initialize", "completion", "help":
		return append(connecting, "namespace", "output")
	case "serve":
		return []string{"server", "token-file", "ca-file", "namespace", "output"}
	case "runtimes", "version":
		return []string{"namespace"}
	}
	return nil
}

// formats lists the values of -o, the default first.
func formats(cmd *cobra.Command) []string {
	switch cmd.Name() {
	case "upload", "export", "render", "import":
		return []string{"yaml", "json"}
	case "size":
		return []string{"text", "yaml", "json"}
	}
	return []string{"text", "json"}
}

// tailorHelp has each command's help show the global flags as that command reads them.
func tailorHelp(root *cobra.Command) {
	show, flags := root.HelpFunc(), root.PersistentFlags()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		for _, name := range unheeded(cmd) {
			flags.Lookup(name).Hidden = true
		}
		flags.Lookup("output").Usage = "the `FORMAT` of results: " + strings.Join(formats(cmd), " or ")
		show(cmd, args)
	})
}
