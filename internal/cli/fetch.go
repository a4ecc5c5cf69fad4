package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cli/display"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/transfer"
)

func (a *app) fetchCommand() *cobra.Command {
	var o fetchOptions
	cmd := &cobra.Command{
		Use:   "fetch URI [DIR]",
		Short: "Download and check a model, with no server",
		Long: `Download a model into DIR and check every byte. It needs no server, and acts
with your own files, network and credentials.

  URI                                             credentials
  s3://BUCKET/PATH                                AWS_*, ~/.aws
  gs://BUCKET/PATH                                GOOGLE_APPLICATION_CREDENTIALS
  https://ACCOUNT.blob.core.windows.net/C/PATH    AZURE_*
  hf://OWNER/NAME[:REVISION]                      HF_TOKEN
  oci://IMAGE                                     the Docker config
  https://HOST/FILE                               HOST-headers
  REMOTE:PATH                                     RCLONE_CONFIG_REMOTE_*
  file:///PATH, or a local path

On success DIR holds the model's files and nothing else, so a DIR that holds
other files is refused. Run it again to resume. With --store, DIR may be left
out: the model is then a read-only tree in the store, whose path is printed.`,
		Example: `  slipway fetch s3://models/llama ./llama --include '*.safetensors' --include '*.json'
  slipway fetch gs://models/iris ./iris
  slipway fetch https://acme.blob.core.windows.net/models/iris ./iris
  slipway fetch oci://registry.example.com/models/iris:1 ./iris
  slipway fetch https://models.example.com/iris.tar.gz ./iris --unpack
  slipway fetch /data/llama ./llama --exclude '*.pth'

  # Lay a repository out for HF_HUB_CACHE
  slipway fetch hf://openai-community/gpt2:main ./cache --layout hub-cache

  # Keep the files in a store, so that no later fetch downloads them again
  slipway fetch hf://openai-community/gpt2 --store ~/.cache/models`,
		Args: func(_ *cobra.Command, args []string) error {
			needsDir := o.store == "" && o.pin == "" && !o.probe && o.push.repository == ""
			if len(args) == 0 || len(args) > 2 || len(args) == 1 && needsDir || args[0] == "" || args[len(args)-1] == "" {
				return errors.New("fetch takes a URI and a DIR, or a URI and --store")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			o.uri, o.idleTimeoutGiven = args[0], cmd.Flags().Changed("idle-timeout")
			if len(args) == 2 {
				o.dir = args[1]
			}
			if o.job {
				return a.fetchAsJob(cmd.Context(), o)
			}
			return a.fetchAsUser(cmd.Context(), o)
		},
	}
	o.register(cmd)
	return cmd
}

func (a *app) fetchAsUser(ctx context.Context, o fetchOptions) error {
	result, err := a.fetchWithBoard(ctx, o)
	if err != nil {
		return errors.Join(withReason(err), writeReport(o.report, err))
	}
	return a.printFetched(result)
}

func (a *app) fetchWithBoard(ctx context.Context, o fetchOptions) (fetchResult, error) {
	f, err := o.fetcher()
	if err != nil {
		return fetchResult{}, BadInput(err)
	}
	board := display.NewBoard(a.terminal)
	defer board.Close()
	task := board.Task("fetch")
	defer task.Drop()
	task.State(source.Redact(f.uri))
	f.engine.Progress = task.Bytes
	f.engine.Log = func(line string) { board.Printf("fetch  %s", line) }
	result, err := f.fetch(ctx)
	// Such as a DIR that is a file, or holds other files.
	if err != nil && fault.Of(err).Reason == fault.InvalidRequest {
		err = BadInput(err)
	}
	return result, err
}

// fetcher is one run of fetch, with its command line checked.
type fetcher struct {
	fetchOptions
	engine transfer.Engine
	// artifacts is the repository of --listing or --pin, and nil without them.
	artifacts *registry.Artifacts
}

type fetchResult struct {
	api.Fetched
	// Path is the tree in the store, where there is no DIR.
	Path string `json:"path,omitempty"`
}

func fetchResultOf(r transfer.Result) fetchResult {
	return fetchResult{Fetched: api.Fetched{Digest: r.Digest, Files: r.Files, Bytes: r.Bytes, FetchedBytes: r.Fetched, Verified: r.Verified}}
}

// fetch fills DIR, the store, or both.
func (f *fetcher) fetch(ctx context.Context) (fetchResult, error) {
	var st *store.Store
	if f.store != "" {
		var err error
		if st, err = store.Open(f.store); err != nil {
			return fetchResult{}, err
		}
		release, err := st.Hold(ctx)
		if err != nil {
			return fetchResult{}, err
		}
		defer release()
	}
	if f.dir == "" {
		seeded, err := f.seed(ctx, st)
		if err != nil {
			return fetchResult{}, err
		}
		result := fetchResultOf(seeded)
		result.Path, _ = st.Tree(seeded.Digest)
		return result, nil
	}
	req, err := f.request(ctx)
	if err != nil {
		return fetchResult{}, err
	}
	result, err := f.engine.Fetch(ctx, req, f.dir, st)
	return fetchResultOf(result), err
}

func (f *fetcher) seed(ctx context.Context, st *store.Store) (transfer.Result, error) {
	// --digest finds nothing: left over from an earlier URI, it would pass the old bytes off as the new.
	if f.known != "" {
		if result, ok := transfer.Known(st, f.known); ok {
			return result, nil
		}
	}
	req, err := f.request(ctx)
	if err != nil {
		return transfer.Result{}, err
	}
	return f.engine.Seed(ctx, st, req)
}

// request reads the listing that a revision recorded, or else pins what the URI names now.
func (f *fetcher) request(ctx context.Context) (transfer.Request, error) {
	if f.unpack && len(f.include)+len(f.exclude) > 0 {
		f.engine.Log("--include and --exclude choose among the files at the URI; they do not reach inside the archive")
	}
	return inputs.Resolve(ctx, resolver{f.engine.Source, f}, f.model(), f.uri)
}

// resolver is a source whose listings are a fetcher's.
type resolver struct {
	source.Source
	f *fetcher
}

func (r resolver) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	if _, digest, ok := strings.Cut(r.f.listing, "@"); ok {
		return r.f.artifacts.Listing(ctx, digest)
	}
	return r.f.engine.Resolve(ctx, uri)
}

func (a *app) printFetched(r fetchResult) error {
	if a.wantsJSON() {
		return a.printJSON(r)
	}
	var text fields
	text.add("Digest", r.Digest)
	text.add("Files", fmt.Sprint(r.Files))
	text.add("Bytes", fmt.Sprintf("%d (%s)", r.Bytes, display.Bytes(r.Bytes)))
	text.add("Fetched", display.Bytes(r.FetchedBytes))
	text.add("Verified", string(r.Verified))
	if r.Path != "" {
		text.add("Path", r.Path)
	}
	_, err := fmt.Fprintln(a.out, text)
	return err
}

func withReason(err error) error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return fmt.Errorf("%s: %w", known.Reason, err)
	}
	return err
}
