package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/cli/documents"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/estimate"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/file"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func (a *app) sizeCommand() *cobra.Command {
	var o sizeOptions
	cmd := &cobra.Command{
		Use:   "size MODEL",
		Short: "Estimate or measure the GPUs and replicas that a model needs",
		Long: `Estimate the GPUs, parallelism and KV-cache room that a language model needs,
and show the arithmetic. MODEL is a URI or a directory; only its listing and its
config.json are read, with your own credentials. With --gpu no server is needed;
without it, the GPUs are those of the server's cluster, or of --kubeconfig.

With --profiler, the server runs a Job that measures instead.
It exits 1 if the targets cannot be met.`,
		Example: `  slipway size hf://meta-llama/Llama-3.1-70B-Instruct --gpu H100 --ttft 500ms --itl 30ms --concurrency 200

  # Write the result as a ModelService, for the cluster's own GPUs
  slipway size hf://Qwen/Qwen3-32B --input-tokens 4000 -o yaml > service.yaml

  # Measure a server with Slipway's own profiler, and deploy the result
  slipway size ./model --profiler builtin --service service.yaml --latency 50ms \
    --requests-per-second 2000 --path /predict --body '{"x": [1, 2]}' --apply`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("size takes one MODEL: a URI such as hf://Qwen/Qwen3-32B, or a directory")
			}
			return o.check(cmd.Flags())
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			from, request, err := a.sizingRequest(cmd.Context(), o, args[0])
			if err != nil {
				return BadInput(err)
			}
			if o.profiler != "" {
				return a.submitDocument(cmd.Context(), o.wait, from, spec.Document{Sizing: &request})
			}
			return a.estimateSize(cmd.Context(), o, from, request)
		},
	}
	o.register(cmd)
	return cmd
}

// sized is what -o json prints.
type sized struct {
	estimate.Estimate
	// Service is left out if the targets are missed.
	Service *spec.ModelService `json:"service,omitempty"`
}

func (a *app) estimateSize(ctx context.Context, o sizeOptions, from documents.File, request spec.SizingRequest) error {
	gpus, err := a.gpusFor(ctx, o, request)
	if err != nil {
		return err
	}
	model, err := o.readModel(ctx, request.Spec.Model)
	if err != nil {
		return sizeFailure(err)
	}
	e, err := estimate.Best(model, estimate.LoadOf(request.Spec), gpus)
	if err != nil {
		return sizeFailure(err)
	}
	start := request.BaseService()
	if !request.Spec.HasImage() {
		backend := cmp.Or(start.Spec.Backend, spec.BackendVLLM)
		start.Spec.Image, start.Spec.Backend = e.Image(backend), backend
		if start.Spec.Image == "" {
			return badInputf("%s has no usual image for %s; name one with --image", backend, e.GPU.Name)
		}
	}
	service, notes := e.Service(start)
	result := sized{Estimate: e}
	if result.Notes = slices.Concat(e.Notes, notes); e.Verdict != estimate.Missed {
		result.Service = &service
	}
	if err := a.printSized(result, o.apply); err != nil {
		return err
	}
	if result.Service == nil {
		return errors.New("by the estimate the targets cannot be met; loosen them, shorten the requests, or use a faster GPU or quantised weights")
	}
	if o.apply {
		return a.submitDocument(ctx, o.wait, from, spec.Document{Service: &service})
	}
	return nil
}

func sizeFailure(err error) error {
	if fault.Of(err).Reason == fault.InvalidRequest {
		return BadInput(err)
	}
	return withReason(err)
}

// gpusFor asks a cluster only if no GPU is named, or if --kubeconfig says to.
func (a *app) gpusFor(ctx context.Context, o sizeOptions, request spec.SizingRequest) (found []estimate.GPU, err error) {
	switch {
	case o.kubeconfig != "":
		client, connectErr := kube.Connect(o.kubeconfig)
		if connectErr != nil {
			return nil, badInputf("--kubeconfig: %w", connectErr)
		}
		found, err = (&cluster.Cluster{Client: client}).GPUs(ctx)
	case o.gpu.Type == "":
		c, connectErr := a.connect()
		if err = connectErr; err == nil {
			found, err = c.GPUs(ctx, cmp.Or(request.Metadata.Namespace, "default"))
		}
		if err != nil {
			err = fmt.Errorf("with no --gpu or --kubeconfig, the server is asked for its cluster's GPUs: %w", err)
		}
	}
	gpus := estimate.Candidates(request.Spec.GPU, found)
	for i, gpu := range gpus {
		gpus[i].Bandwidth, gpus[i].TFLOPS = cmp.Or(o.bandwidth, gpu.Bandwidth), cmp.Or(o.tflops, gpu.TFLOPS)
	}
	return gpus, err
}

// listModel acts as the user, as fetch does.
func listModel(ctx context.Context, m spec.Model) (*fetcher, source.Listing, error) {
	f, err := fetchOptions{uri: m.URI, idleTimeout: sizeReadTimeout}.fetcher()
	if err != nil {
		return nil, source.Listing{}, BadInput(err)
	}
	if strings.HasPrefix(strings.ToLower(f.uri), "file://") {
		f.engine.Source = file.Unpinned([]string{"/"}, f.engine.Limits.ModelFiles)
	}
	m.Layout = ""
	files, err := inputs.Resolve(ctx, resolver{f.engine.Source, f}, m, f.uri)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fault.Transient(fault.SourceUnavailable, "%s was not listed in %s; try again", source.Redact(m.URI), sizeReadTimeout)
	}
	return f, files.Listing, err
}

func (o sizeOptions) readModel(ctx context.Context, m spec.Model) (estimate.Model, error) {
	ctx, cancel := context.WithTimeout(ctx, sizeReadTimeout)
	defer cancel()
	f, listing, err := listModel(ctx, m)
	if err != nil {
		return estimate.Model{}, err
	}
	if o.modelConfig != "" {
		config, err := os.ReadFile(o.modelConfig)
		return estimate.Model{Config: config, Files: listing.Files}, BadInput(err)
	}
	model, err := estimate.Read(ctx, f.engine.Source, f.uri, listing)
	if err != nil && fault.Of(err).Reason == fault.SourceNotFound {
		err = fmt.Errorf("%w, or give a config with --model-config", err)
	}
	return model, err
}

// printSized keeps standard output for the document, or for the service's status, where either is asked for.
func (a *app) printSized(r sized, applying bool) error {
	if a.wantsJSON() && (!applying || r.Service == nil) {
		return a.printJSON(r)
	}
	var steps fields
	for _, step := range r.Steps {
		steps.add(step.Name, step.Text)
	}
	text := []string{"This is an estimate, from config.json and the sizes of the files. Nothing was measured.", steps.indented()}
	for _, note := range r.Notes {
		text = append(text, "Note: "+note)
	}
	text = append(text, "Estimate: "+r.Summary()+".")
	to := a.out
	if applying || a.output == "yaml" {
		to = a.errs
	}
	if _, err := fmt.Fprintln(to, strings.Join(text, "\n\n")); err != nil || a.output != "yaml" || r.Service == nil {
		return err
	}
	document, err := yaml.Marshal(r.Service)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.out, "# Sized by an estimate, and not by a measurement.\n%s", document)
	return err
}

// submitDocument applies a document as if it were the file's content, so that its local paths start where that file's do.
func (a *app) submitDocument(ctx context.Context, wait waiting, from documents.File, doc spec.Document) (err error) {
	if from.Data, err = yaml.Marshal(doc); err != nil {
		return err
	}
	from.Name = "the " + doc.Kind()
	s, docs, err := a.loadFiles(ctx, []documents.File{from})
	if err != nil {
		return err
	}
	defer s.close()
	requests := creations(docs)
	requests[0].file = ""
	_, err = s.runAll(ctx, wait, requests)
	return err
}
