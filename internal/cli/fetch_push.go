package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/weights"
)

// pushOptions are for a Job that pushes a model as an image.
type pushOptions struct {
	repository, form, secret string
	layers                   []string
	plainHTTP                bool
}

func (o *pushOptions) register(flags *pflag.FlagSet) {
	flags.StringVar(&o.repository, "push", "", "push the files as an image to this `REPOSITORY`")
	flags.StringVar(&o.form, "form", "", "how the files lie in that image, as `JSON`")
	flags.StringArrayVar(&o.layers, "layer", nil, "a layer that was pushed before, as `JSON`; can repeat")
	flags.StringVar(&o.secret, "push-secret", "", "log in there with the Docker config Secret that is mounted at `DIR`")
	flags.BoolVar(&o.plainHTTP, "push-plain-http", false, "that repository's registry has no TLS")
	for _, name := range []string{"push", "form", "layer", "push-secret", "push-plain-http"} {
		flags.Lookup(name).Hidden = true
	}
}

func (f *fetcher) pushImage(ctx context.Context, tell func(api.Layer)) (api.Fetched, error) {
	packer := weights.Packer{Repository: f.push.repository, Artifacts: f.artifacts}
	memory := weights.Briefing{Known: make([]api.Layer, len(f.push.layers)), Tell: tell}
	err := json.Unmarshal([]byte(f.push.form), &packer.Form)
	for i, layer := range f.push.layers {
		err = errors.Join(err, json.Unmarshal([]byte(layer), &memory.Known[i]))
	}
	if dir := packer.Form.Dir; err != nil || !path.IsAbs(dir) || dir == "/" || dir != path.Clean(dir) || packer.Form.MaxLayers < 1 {
		return api.Fetched{}, fault.Permanent(fault.InvalidRequest, "--form or --layer is malformed; set kubernetes.initImage to an image of the platform's version")
	}
	packer.Memory = memory
	if packer.Client, err = f.pushClient(); err != nil {
		return api.Fetched{}, err
	}
	req, err := f.request(ctx)
	if err != nil {
		return api.Fetched{}, err
	}
	return packer.Pack(ctx, f.engine, req)
}

func (f *fetcher) pushClient() (*registry.Client, error) {
	platform, _, _ := strings.Cut(f.repository(), "/")
	var plain []string
	if f.plainHTTP {
		plain = append(plain, platform)
	}
	if host, _, _ := strings.Cut(f.push.repository, "/"); f.push.plainHTTP {
		plain = append(plain, host)
	}
	if f.push.secret == "" {
		return registry.OpenAsUser(platform, plain, nil)
	}
	config, err := os.ReadFile(filepath.Join(f.push.secret, corev1.DockerConfigJsonKey))
	if legacy, absent := os.ReadFile(filepath.Join(f.push.secret, corev1.DockerConfigKey)); err != nil && absent == nil {
		config, err = slices.Concat([]byte(`{"auths":`), legacy, []byte("}")), nil
	}
	if err != nil {
		return nil, fault.Permanent(fault.CredentialsNotFound, "build.push.secret has no Docker config (%w); make it with `kubectl create secret docker-registry`", err)
	}
	return registry.OpenAsUser(platform, plain, [][]byte{config})
}
