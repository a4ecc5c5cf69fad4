package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/cli/documents"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Renderer returns the objects that a document would make, and what the user should know of them.
type Renderer func(ctx context.Context, cfg config.Config, doc spec.ModelService) (objects []*kube.Object, notices []string, err error)

func (a *app) renderCommand() *cobra.Command {
	var args []string
	var settings string
	cmd := &cobra.Command{
		Use:   "render -f FILE",
		Short: "Print the Kubernetes objects that documents would make",
		Long: `Print the Kubernetes objects that documents would make, with no server and no
network: as YAML, or with -o json one a line.

They are for reading and for policy checks. What only planning, build and seed
can know is a placeholder, such as a digest of zeros, so their pods cannot run.`,
		Example: `  slipway render -f service.yaml
  slipway render -f service.yaml --config slipway.yaml | kubectl apply --dry-run=server -f -`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load(settings, config.Default())
			if err == nil {
				err = validForRendering(cfg)
			}
			if err != nil {
				return BadInput(err)
			}
			files, err := a.readFiles(cmd.Context(), args)
			if err != nil {
				return err
			}
			docs, err := documents.Parse(files, a.namespace, cfg.Limits)
			if err != nil {
				return BadInput(err)
			}
			// Nothing is printed unless all can be, since what reads a pipe does not see the exit code.
			var all []*kube.Object
			for _, doc := range docs {
				if doc.Service == nil {
					fmt.Fprintf(a.errs, "%s: skipped: an attached model makes no object of its own\n", shown(doc.Ref()))
					continue
				}
				objects, notices, err := a.render(cmd.Context(), cfg, *doc.Service)
				if err != nil {
					return badInputf("%s: %s: %w", doc.File.Name, shown(doc.Ref()), withReason(err))
				}
				for _, notice := range notices {
					fmt.Fprintf(a.errs, "%s: %s\n", shown(doc.Ref()), notice)
				}
				all = append(all, objects...)
			}
			return a.printObjects(all)
		},
	}
	fileFlag(cmd, &args)
	cmd.Flags().StringVar(&settings, "config", "", "the operator's settings `FILE`, for the defaults")
	return cmd
}

// validForRendering does not ask for the settings that only a running process needs.
func validForRendering(cfg config.Config) error {
	cfg.Target, cfg.DataDir = config.TargetKubernetes, "/"
	if cfg.Registry.Address == "" {
		cfg.Registry.Address = "unused.invalid"
	}
	return cfg.Validate()
}

func (a *app) printObjects(objects []*kube.Object) error {
	if len(objects) == 0 {
		return nil
	}
	var texts []string
	encode, separator := func(v any) (string, error) {
		text, err := yaml.Marshal(v)
		return strings.TrimSuffix(string(text), "\n"), err
	}, "\n---\n"
	if a.wantsJSON() {
		encode, separator = jsonLine, "\n"
	}
	for _, object := range objects {
		text, err := encode(object.Object)
		if err != nil {
			return err
		}
		texts = append(texts, text)
	}
	_, err := fmt.Fprintln(a.out, strings.Join(texts, separator))
	return err
}
