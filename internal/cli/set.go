package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cli/documents"
	"github.com/slipway-ml/slipway/internal/client"
	"github.com/slipway-ml/slipway/internal/upload"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func (a *app) setCommand() *cobra.Command {
	var wait waiting
	var image, component string
	var models, env []string
	cmd := &cobra.Command{
		Use:   "set NAME [--component C] [--model [NAME=]URI] [--image REF] [--env K=V]",
		Short: "Change a service's weights, image or environment",
		Long: `Change a service's weights, image or environment, and wait for the outcome.
All else keeps its pins, so new weights build no image. In a graph the change
is for one component, or else for each that has no value of its own.
An attached model takes only --model, for which a URI alone will do.`,
		Example: `  slipway set iris --model weights=https://models.example.com/iris/v2.json
  slipway set iris --model weights=./out/model
  slipway set chat --component decode --env LOG_LEVEL=debug
  slipway set attachedmodel/petals --model ./out/petals
  slipway set iris --image registry.example.com/iris:v2 --env LOG_LEVEL=debug`,
		Args:              oneName,
		ValidArgsFunction: a.completeServices,
		RunE: func(cmd *cobra.Command, args []string) error {
			if image == "" && cmd.Flags().Changed("image") {
				return badInputf("--image is empty")
			}
			p, err := newPatch(image, models, env)
			if err != nil {
				return BadInput(err)
			}
			c, ref, err := a.service(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if err := p.suits(ref); err != nil {
				return err
			}
			if err := checkNames(cmd.Context(), c, ref, component, p.Spec.Models); err != nil {
				return err
			}
			uploads, err := packModels(cmd.Context(), c, p.Spec.Models)
			if err != nil {
				return err
			}
			if ref.Kind == events.KindAttachedModel {
				p.Spec.Model, p.Spec.Models = &modelPatch{URI: p.Spec.Models[0].URI}, nil
			}
			if component != "" {
				p.Spec.Name = component
				p.Spec = specPatch{Components: []specPatch{p.Spec}}
			}
			return a.perform(cmd.Context(), c, wait, request{named: named{ref: ref}, event: events.RequestPatched, data: p, uploads: uploads})
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&models, "model", nil, "give a model a new URI or local path, as `NAME=URI`, and drop its sha256 and digest; can repeat")
	flags.StringVar(&image, "image", "", "run the ready-made image `REF`, in place of any build")
	flags.StringArrayVar(&env, "env", nil, "set an environment variable, as `K=V`; can repeat")
	a.componentFlag(cmd, &component, "change only this `COMPONENT` of a graph")
	wait.register(cmd)
	return cmd
}

// checkNames refuses a mistyped name, which as a patch would add a component, or add a model and leave the old weights serving.
func checkNames(ctx context.Context, c *client.Client, ref events.Ref, component string, models []modelPatch) error {
	if component == "" && len(models) == 0 {
		return nil
	}
	history, err := c.History(ctx, ref)
	if err != nil {
		return err
	}
	// A patch applies to the newest revision that was planned. If there is none, the server says so.
	for _, base := range slices.Backward(history) {
		if base.Stages[events.StagePlan].State == api.StateSucceeded {
			return BadInput(hasNames(base, component, models))
		}
	}
	return nil
}

func hasNames(base api.Status, component string, models []modelPatch) error {
	list := func(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
	what, components := shown(refOf(base)), componentNames(base)
	if component != "" {
		if !slices.Contains(components, component) {
			return fmt.Errorf("%s has no component %q (it has %s); to add one, apply a document", what, component, list(components))
		}
		what, components = "the component "+component, []string{component}
	}
	users := map[string][]string{}
	for _, m := range base.Models {
		if component == "" || slices.Contains(m.Components, component) {
			users[m.Name] = append(users[m.Name], m.Components...)
		}
	}
	for _, m := range models {
		switch have, found := users[m.Name]; {
		case m.Name == "":
		case !found:
			return fmt.Errorf("%s has no model %q (it has %s); to add one, apply a document", what, m.Name, list(slices.Sorted(maps.Keys(users))))
		case len(have) < len(components):
			return fmt.Errorf("not every component of %s has the model %s; name one that has with --component: %s", what, m.Name, list(have))
		}
	}
	return nil
}

// packModels reads the models that are local paths, and writes their URIs in their place.
func packModels(ctx context.Context, c *client.Client, models []modelPatch) ([]documents.Upload, error) {
	var uploads []documents.Upload
	for i, m := range models {
		if !spec.IsLocalPath(m.URI) {
			continue
		}
		info, err := c.Info(ctx)
		if err != nil {
			return nil, err
		}
		bundle, err := interruptible(ctx, func() (*upload.Bundle, error) {
			bundle, err := upload.ScanModel(m.URI, nil, nil, limitsOf(info))
			return bundle, BadInput(err)
		})
		if err != nil {
			return nil, fmt.Errorf("--model %s: %w", cmp.Or(m.Name, m.URI), err)
		}
		u := documents.Upload{Model: cmp.Or(m.Name, m.URI), Bundle: bundle}
		models[i].URI, uploads = u.URI(), append(uploads, u)
	}
	return uploads, nil
}
