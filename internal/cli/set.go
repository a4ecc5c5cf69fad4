package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// removed is a field that a merge patch takes away.
type removed struct{}

func (removed) MarshalJSON() ([]byte, error) { return []byte("null"), nil }

// patch is the data of request-patched. Each value removes what it would clash with.
type patch struct {
	Spec struct {
		Image  string       `json:"image,omitempty"`
		Build  *removed     `json:"build,omitempty"`
		Models []modelPatch `json:"models,omitempty"`
		Env    []envPatch   `json:"env,omitempty"`
	} `json:"spec"`
}

type modelPatch struct {
	Name     string  `json:"name"`
	URI      string  `json:"uri"`
	External removed `json:"external"`
	SHA256   removed `json:"sha256"`
	Digest   removed `json:"digest"`
}

type envPatch struct {
	Name      string  `json:"name"`
	Value     string  `json:"value"`
	ValueFrom removed `json:"valueFrom"`
}

func (a *app) setCommand() *cobra.Command {
	var wait waiting
	var image string
	var models, env []string
	cmd := &cobra.Command{
		Use:   "set NAME [--model NAME=URI] [--image REF] [--env K=V]",
		Short: "Change a service's weights, image or environment",
		Long: `Change a service's weights, image or environment, and wait for the outcome.
All else keeps its pins, so new weights build no image.`,
		Example: `  slipway set iris --model weights=https://models.example.com/iris/v2.json
  slipway set iris --model weights=./out/model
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
			c, ref, err := a.service(args[0])
			if err != nil {
				return err
			}
			if err := checkModelNames(cmd.Context(), c, ref, p.Spec.Models); err != nil {
				return err
			}
			uploads, err := packModels(cmd.Context(), c, p.Spec.Models)
			if err != nil {
				return err
			}
			return a.perform(cmd.Context(), c, wait, request{ref: ref, event: events.RequestPatched, data: p, uploads: uploads})
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&models, "model", nil, "give a model a new URI or local path, as `NAME=URI`, and drop its sha256 and digest; can repeat")
	flags.StringVar(&image, "image", "", "run the ready-made image `REF`, in place of any build")
	flags.StringArrayVar(&env, "env", nil, "set an environment variable, as `K=V`; can repeat")
	wait.register(cmd)
	return cmd
}

func newPatch(image string, models, env []string) (patch, error) {
	var p patch
	if image == "" && len(models)+len(env) == 0 {
		return p, errors.New("nothing to set: give --model, --image or --env")
	}
	if image != "" {
		p.Spec.Image, p.Spec.Build = image, &removed{}
	}
	for _, arg := range models {
		name, uri, _ := strings.Cut(arg, "=")
		if name == "" || uri == "" || strings.Contains(name, "/") {
			return p, errors.New("--model takes NAME=URI, such as weights=./model")
		}
		if slices.ContainsFunc(p.Spec.Models, func(m modelPatch) bool { return m.Name == name }) {
			return p, fmt.Errorf("--model names %s twice", name)
		}
		p.Spec.Models = append(p.Spec.Models, modelPatch{Name: name, URI: uri})
	}
	for _, arg := range env {
		name, value, ok := strings.Cut(arg, "=")
		if name == "" || !ok {
			return p, errors.New("--env takes K=V, such as LOG_LEVEL=debug")
		}
		if slices.ContainsFunc(p.Spec.Env, func(e envPatch) bool { return e.Name == name }) {
			return p, fmt.Errorf("--env names %s twice", name)
		}
		p.Spec.Env = append(p.Spec.Env, envPatch{Name: name, Value: value})
	}
	return p, nil
}

// checkModelNames refuses a mistyped name, which as a patch would add a model and leave the old weights serving.
func checkModelNames(ctx context.Context, c *client.Client, ref events.Ref, models []modelPatch) error {
	if len(models) == 0 {
		return nil
	}
	history, err := c.History(ctx, ref)
	if err != nil {
		return err
	}
	// A patch applies to the newest revision that was planned. If there is none, the server says so.
	for _, base := range slices.Backward(history) {
		if base.Stages[events.StagePlan].State != api.StateSucceeded {
			continue
		}
		var names []string
		for _, m := range base.Models {
			names = append(names, m.Name)
		}
		for _, m := range models {
			if !slices.Contains(names, m.Name) {
				return badInputf("%s has no model %q (it has %s); to add one, apply a document",
					shown(ref), m.Name, cmp.Or(strings.Join(names, ", "), "none"))
			}
		}
		break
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
			return nil, fmt.Errorf("--model %s: %w", m.Name, err)
		}
		u := documents.Upload{Model: m.Name, Bundle: bundle}
		models[i].URI, uploads = u.URI(), append(uploads, u)
	}
	return uploads, nil
}
