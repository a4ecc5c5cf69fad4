// Package cli is the command line of slipway.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/cli/display"
	"github.com/slipway-ml/slipway/internal/version"
	"github.com/slipway-ml/slipway/pkg/events"
)

// Streams are a command's standard streams. Results go to Out, and all else to Err.
type Streams struct {
	In  io.Reader
	Out io.Writer
	Err io.Writer
}

// app is what every command shares: the streams and the global flags.
type app struct {
	in io.Reader
	// out and errs keep control characters from a terminal.
	out, errs io.Writer
	// terminal is the error stream as it is, for a board to draw on.
	terminal io.Writer

	connectFlags
	namespace, output string

	render Renderer
}

// Services is what the program adds to the command line, since this package imports no service.
type Services struct {
	// Commands join the built-in ones.
	Commands []*cobra.Command
	Render   Renderer
}

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, args []string, streams Streams, services Services) int {
	a := &app{in: streams.In, out: display.Safe(streams.Out), errs: display.Safe(streams.Err), terminal: streams.Err, render: services.Render}
	root := a.rootCommand(streams, services.Commands)
	root.SetArgs(append([]string{}, withInitialize(args)...)) // cobra takes nil to mean os.Args

	// Whatever fails before a command starts is a mistake in the command line.
	started := false
	onStart(root, func() { started = true })
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if !started {
		err = BadInput(fmt.Errorf("%s\nRun '%s --help' for usage", strings.TrimSpace(err.Error()), cmd.CommandPath()))
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(a.errs, "Error:", a.explain(err))
	}
	return exitCode(err)
}

func onStart(cmd *cobra.Command, started func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started()
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		onStart(sub, started)
	}
}

func (a *app) rootCommand(streams Streams, extra []*cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:   "slipway",
		Short: "Turn code and models into a running service",
		Long: `Slipway turns "serve this code with these models" into a running service.

A NAME is [KIND/]NAME; the kinds are ModelService, AttachedModel and SizingRequest.
Results go to standard output, and progress to standard error.
Exit codes: 0 done; 1 the work failed or was superseded; 2 bad input;
3 no server, or the wait timed out.`,
		Example: `  # Start Slipway on this machine
  slipway dev

  # In another terminal, deploy a service and print its URL
  slipway apply -f service.yaml`,
		Version:           version.String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.checkGlobals(cmd) },
	}
	root.SetVersionTemplate("slipway {{.Version}}\n")
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)

	// Cobra's own flag would take -v, which reads as "verbose".
	root.Flags().Bool("version", false, "print the version")
	flags := root.PersistentFlags()
	a.register(flags)
	flags.StringVarP(&a.namespace, "namespace", "n", "", "the `NAMESPACE` (default \"default\")")
	flags.StringVarP(&a.output, "output", "o", "", "the `FORMAT` of results")
	completeFlag(root, "namespace", a.completeNamespaces)
	completeFlag(root, "output", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return formats(cmd), cobra.ShellCompDirectiveNoFileComp
	})

	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
			root.AddCommand(cmd)
		}
	}
	group("documents", "Documents:", a.initCommand(), a.runtimesCommand(), a.validateCommand(), a.planCommand(), a.renderCommand(), a.applyCommand(), a.uploadCommand(), a.exportCommand(), a.importCommand(), a.sizeCommand())
	group("look", "Look at services:", a.listCommand(), a.statusCommand(), a.historyCommand(), a.diffCommand(), a.eventsCommand(), a.logsCommand())
	group("change", "Change services:", a.setCommand(), a.refreshCommand(), a.replayCommand(), a.rollbackCommand(), a.promoteCommand(),
		a.scaleCommand(), a.restartCommand(), a.stopCommand(), a.startCommand(), a.deleteCommand(), a.gcCommand(), a.checkpointsCommand())
	group("run", "Run Slipway:", append(slices.Clone(extra), a.checkCommand())...)
	group("download", "Download models:", a.fetchCommand(), a.initializeCommand())
	root.AddCommand(a.versionCommand())
	// These are hidden, since only pods run them.
	root.AddCommand(a.buildJobCommand(), a.splitCommand(), a.agentCommand(), a.smokeCommand(), a.checkpointStepCommand(),
		a.profileCommand(), a.collectProfileCommand(), a.launchCommand())
	addHelpAndCompletion(root)
	tailorHelp(root)
	return root
}

func (a *app) checkGlobals(cmd *cobra.Command) error {
	if a.output != "" && !slices.Contains(formats(cmd), a.output) {
		return fmt.Errorf("-o %q is not a format; use %s", a.output, strings.Join(formats(cmd), " or "))
	}
	// An empty -n is most often an unset variable, and must not mean "default".
	if cmd.Flags().Changed("namespace") {
		return events.ModelService(a.namespace, "any").Validate()
	}
	return nil
}

func (a *app) wantsJSON() bool { return a.output == "json" }

// jsonLine encodes a value with no line break, so that several make a stream.
func jsonLine(v any) (string, error) {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return strings.TrimSuffix(line.String(), "\n"), err
}

func (a *app) printJSON(v any) error {
	line, err := jsonLine(v)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(a.out, line)
	return err
}
