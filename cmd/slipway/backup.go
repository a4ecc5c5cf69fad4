package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-ml/slipway/internal/backup"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/cli"
	"github.com/slipway-ml/slipway/internal/cli/display"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/state"
)

const configUsage = "the processes' settings `FILE` (default $" + config.FileVariable + ")"

func backupCommand() *cobra.Command {
	var settings string
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the record from etcd to a file, or with - to standard output",
		Long:  "Copy the record, as it is at one moment, straight from etcd. The processes go on working.",
		Example: `  slipway backup --config slipway.yaml record.tar.gz
  kubectl exec -n slipway-system deploy/slipway-planner -- slipway backup - > record.tar.gz`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, store, err := openRecord(settings)
			if err != nil {
				return err
			}
			defer store.Close()
			report := cmd.OutOrStdout()
			var summary backup.Summary
			if args[0] != "-" {
				summary, err = backUpToFile(cmd.Context(), store, args[0])
			} else if out, ok := report.(*os.File); ok && term.IsTerminal(int(out.Fd())) {
				err = cli.BadInput(errors.New("a backup is binary, and a terminal would spoil it; redirect it to a file, and give kubectl exec no -t"))
			} else {
				summary, err = backup.Write(cmd.Context(), store, report)
				report = cmd.ErrOrStderr()
			}
			if err != nil {
				return err
			}
			return tell(cmd, report, summary, "Backed up "+describeBackup(summary)+".")
		},
	}
	cmd.Flags().StringVar(&settings, "config", "", configUsage)
	return cmd
}

// backUpToFile replaces an earlier backup of that name only by a whole one.
func backUpToFile(ctx context.Context, store *state.Store, name string) (backup.Summary, error) {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return backup.Summary{}, cli.BadInput(fmt.Errorf("%s is not a regular file; name one, or - for standard output", name))
	}
	file, err := renameio.NewPendingFile(name, renameio.WithPermissions(0o600), renameio.WithTempDir(filepath.Dir(name)))
	if err != nil {
		return backup.Summary{}, cli.BadInput(err)
	}
	defer file.Cleanup() //nolint:errcheck // it has nothing to do after the rename
	summary, err := backup.Write(ctx, store, file)
	if err != nil {
		return summary, err
	}
	return summary, file.CloseAtomicallyReplace()
}

func restoreCommand() *cobra.Command {
	var settings string
	var check, replace bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup, or with - standard input, in the place of the record",
		Long: `Check a backup, have the processes stand by, make the stream anew, and write the backup to etcd.

If it is cut short, run it again. Services on a cluster go on running.`,
		Example: `  slipway restore --check record.tar.gz
  kubectl exec -i -n slipway-system deploy/slipway-planner -- slipway restore --replace - < record.tar.gz`,
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := readBackup(cmd, args[0])
			if err != nil {
				return cli.BadInput(err)
			}
			if check {
				return tell(cmd, cmd.OutOrStdout(), file.Summary, "The backup is whole: "+describeBackup(file.Summary)+".")
			}
			restored, err := restore(cmd, settings, replace, file)
			if err != nil && fault.Of(err).Reason == fault.InvalidRequest {
				return cli.BadInput(err)
			} else if err != nil {
				return err
			}
			text := "Restored " + describeBackup(restored.Summary) + "."
			if len(restored.Behind) > 0 {
				text += "\nThese changed after the backup, and are left running unwatched. Apply the current document of each, roll back, or delete it:"
			}
			for _, name := range restored.Behind {
				text += "\n  " + name
			}
			return tell(cmd, cmd.OutOrStdout(), restored, text)
		},
	}
	f := cmd.Flags()
	f.StringVar(&settings, "config", "", configUsage)
	f.BoolVar(&check, "check", false, "only check the file, which needs no settings and no server")
	f.BoolVar(&replace, "replace", false, "lose a record that is in use")
	return cmd
}

func readBackup(cmd *cobra.Command, name string) (*backup.File, error) {
	if name == "-" {
		return backup.Read(cmd.InOrStdin())
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return backup.Read(file)
}

func restore(cmd *cobra.Command, settings string, replace bool, file *backup.File) (none backup.Restored, err error) {
	r := backup.Restorer{Replace: replace, Note: func(step string) { fmt.Fprintln(cmd.ErrOrStderr(), step) }}
	if r.Config, r.Store, err = openRecord(settings); err != nil {
		return none, err
	}
	defer r.Store.Close()
	if r.Config.Target == config.TargetKubernetes {
		if r.Cluster, err = cluster.Open(r.Config.Kubernetes); err != nil {
			return none, err
		}
	}
	if r.Bus, err = bus.Connect(cmd.Context(), r.Config.NATS, "slipway-restore", zerolog.Nop()); err != nil {
		return none, err
	}
	defer r.Bus.Close()
	return r.Restore(cmd.Context(), file)
}

func oneFile(cmd *cobra.Command, args []string) error {
	// Ignoring it could replace the record of another installation than the one that was meant.
	if cmd.Flags().Changed("server") {
		return fmt.Errorf("%s goes straight to etcd, and takes no --server; name the installation's settings with --config", cmd.Name())
	}
	if len(args) != 1 {
		return errors.New("name one file, or -")
	}
	return nil
}

func openRecord(settings string) (config.Config, *state.Store, error) {
	cfg, err := config.ForServer(settings, config.Default())
	if err != nil {
		return cfg, nil, cli.BadInput(err)
	}
	store, err := state.Open(cfg.Etcd)
	return cfg, store, err
}

func describeBackup(s backup.Summary) string {
	return fmt.Sprintf("%s in %s, as of %s", display.Count(s.Services, "service"), display.Count(s.Records, "record"), s.TakenAt.Format(time.RFC3339))
}

func tell[T backup.Summary | backup.Restored](cmd *cobra.Command, w io.Writer, result T, text string) error {
	if format, _ := cmd.Flags().GetString("output"); format == "json" {
		return json.NewEncoder(w).Encode(result)
	}
	_, err := fmt.Fprintln(w, text)
	return err
}
