package compat

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-ml/slipway/internal/cli"
	"github.com/slipway-ml/slipway/test/rig"
)

var (
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*)  +[A-Z]`)
	listedFlag    = regexp.MustCompile(`(?m)^ +(?:-(\w), )?--([\w-]+).*?(?:\(default ([^)]*)\))?$`)
)

// commandFacts describes each command that is not hidden, and its flags.
func commandFacts(t *testing.T) (all []string) {
	probe := &cobra.Command{Use: "probe", Hidden: true, Run: func(cmd *cobra.Command, _ []string) { all = treeFacts(cmd.Root()) }}
	if code := cli.Run(t.Context(), []string{"probe"}, cli.Streams{Out: io.Discard, Err: io.Discard}, cli.Services{Commands: []*cobra.Command{probe}}); code != 0 {
		t.Fatalf("the probe exited with %d", code)
	}
	for _, listed := range listedCommand.FindAllStringSubmatch(rig.CLI{T: t}.Exits(0, "--help").Stdout, -1) {
		if !slices.Contains(all, "command slipway "+listed[1]) {
			all = append(all, helpFacts(t, listed[1])...)
		}
	}
	return all
}

func treeFacts(cmd *cobra.Command) []string {
	if cmd.Hidden {
		return nil
	}
	all := []string{"command " + cmd.CommandPath()}
	for _, alias := range cmd.Aliases {
		all = append(all, all[0]+" alias "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		all = append(all, flagFacts(cmd.CommandPath(), f.Name, f.Shorthand, f.DefValue, f.Value.Type())...)
	})
	for _, sub := range cmd.Commands() {
		all = append(all, treeFacts(sub)...)
	}
	return all
}

// helpFacts is for a command of package main, which only the binary has. Help gives no types, so it tries a value of each.
func helpFacts(t *testing.T, command string) []string {
	all := []string{"command slipway " + command}
	own, _, _ := strings.Cut(rig.CLI{T: t}.Exits(0, command, "--help").Stdout, "Global Flags:")
	_, own, _ = strings.Cut(own, "Flags:")
	for _, f := range listedFlag.FindAllStringSubmatch(own, -1) {
		if f[2] == "help" {
			continue
		}
		for _, sample := range [][2]string{{"string", "x"}, {"int", "7"}, {"duration", "90s"}, {"stringToInt", "planner=2"}, {"bool", "true"}} {
			if (rig.CLI{T: t}).Run(command, "--help", "--"+f[2]+"="+sample[1]).Code == 0 {
				all = append(all, flagFacts("slipway "+command, f[2], f[1], f[3], sample[0])...)
				break
			}
		}
	}
	return all
}

func flagFacts(command, name, shorthand, byDefault, typ string) []string {
	flag := fmt.Sprintf("flag %s --%s", command, name)
	all := []string{fmt.Sprintf("%s %s default %q", flag, typ, byDefault)}
	if shorthand != "" {
		all = append(all, flag+" is -"+shorthand)
	}
	return all
}
