package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cli/display"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/builtin"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/events"
)

// maxReportBytes is under the 4 KiB that Kubernetes keeps of a termination message.
const maxReportBytes = 4000

func (a *app) fetchCommand() *cobra.Command {
	var o fetchOptions
	cmd := &cobra.Command{
		Use:   "fetch URI DIR",
		Short: "Download and check a model, with no server",
		Long: `Download a model into DIR and check every byte. It needs no server, and acts
with your own files, network and credentials. URI may be a local path.

On success DIR holds the model's files and nothing else, so a DIR that holds
other files is refused. Run it again to resume.`,
		Example: `  slipway fetch https://models.example.com/iris.tar.gz ./iris --unpack
  slipway fetch /data/llama ./llama --include '*.safetensors' --include '*.json'

  # Keep the files in a store, so that no later fetch downloads them again
  slipway fetch https://models.example.com/iris.json ./iris --store ~/.cache/models`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 || args[0] == "" || args[1] == "" {
				return errors.New("fetch takes a URI and a DIR")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := a.fetch(cmd.Context(), args[0], args[1], o)
			if err != nil {
				return errors.Join(withReason(err), writeReport(o.report, err))
			}
			return a.printFetched(result)
		},
	}
	o.register(cmd)
	return cmd
}

func (a *app) fetch(ctx context.Context, uri, dir string, o fetchOptions) (transfer.Result, error) {
	if err := o.check(); err != nil {
		return transfer.Result{}, BadInput(fault.Permanent(fault.InvalidRequest, "%w", err))
	}
	artifacts, listingDigest, err := o.artifacts()
	if err != nil {
		return transfer.Result{}, BadInput(err)
	}
	limits := config.Default().Limits
	sources := builtin.New(builtin.Options{Transport: netguard.Open().Transport(), FileRoots: []string{"/"}, MaxFiles: limits.ModelFiles, Artifacts: artifacts})
	if uri, err = fetchURI(uri, sources); err != nil {
		return transfer.Result{}, BadInput(err)
	}

	board := display.NewBoard(a.terminal)
	defer board.Close()
	task := board.Task("fetch")
	defer task.Drop()
	task.State(source.Redact(uri))
	engine := transfer.Engine{
		Source: sources, IdleTimeout: o.idleTimeout, Limits: limits,
		Progress: task.Bytes, Log: func(line string) { board.Printf("fetch  %s", line) },
	}
	listing, err := pinned(ctx, engine, uri, artifacts, listingDigest)
	if err == nil && len(o.include)+len(o.exclude) > 0 {
		if listing, err = listing.Filter(o.include, o.exclude); err != nil {
			err = fmt.Errorf("%s: %w", source.Redact(uri), err)
		}
	}
	var st *store.Store
	if err == nil && o.store != "" {
		st, err = store.Open(o.store)
	}
	if err != nil {
		return transfer.Result{}, err
	}
	return engine.Fetch(ctx, transfer.Request{
		URI: uri, Listing: listing, SHA256: strings.ToLower(o.sha256), Digest: strings.ToLower(o.digest), Unpack: o.unpack,
	}, dir, st)
}

// pinned reads the listing that a revision recorded, or else pins what the URI names now.
func pinned(ctx context.Context, engine transfer.Engine, uri string, artifacts *registry.Artifacts, digest string) (source.Listing, error) {
	if artifacts != nil {
		return artifacts.Listing(ctx, digest)
	}
	return engine.Resolve(ctx, uri)
}

func (a *app) printFetched(r transfer.Result) error {
	if a.wantsJSON() {
		return a.printJSON(struct {
			Digest   string          `json:"digest"`
			Files    int             `json:"files"`
			Bytes    int64           `json:"bytes"`
			Fetched  int64           `json:"fetchedBytes"`
			Verified events.Verified `json:"verified"`
		}{r.Digest, r.Files, r.Bytes, r.Fetched, r.Verified})
	}
	var text fields
	text.add("Digest", r.Digest)
	text.add("Files", fmt.Sprint(r.Files))
	text.add("Bytes", fmt.Sprintf("%d (%s)", r.Bytes, display.Bytes(r.Bytes)))
	text.add("Fetched", display.Bytes(r.Fetched))
	text.add("Verified", string(r.Verified))
	_, err := fmt.Fprintln(a.out, text)
	return err
}

func withReason(err error) error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return fmt.Errorf("%s: %w", known.Reason, err)
	}
	return err
}

// writeReport writes in place, since in a pod the file is a mount point.
func writeReport(file string, failure error) error {
	if file == "" {
		return nil
	}
	known := fault.Of(failure)
	report := api.FetchReport{Reason: known.Reason, Message: known.Error(), Permanent: known.Kind == fault.KindPermanent}
	for {
		data, err := json.Marshal(report)
		if err != nil {
			return err
		}
		if len(data) < maxReportBytes {
			return os.WriteFile(file, data, 0o644)
		}
		report.Message = strings.ToValidUTF8(report.Message[:len(report.Message)*3/4], "") + "..."
	}
}
