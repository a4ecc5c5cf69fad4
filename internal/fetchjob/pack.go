package fetchjob

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/weights"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	scratchDir = "/mnt/scratch"
	pushDir    = "/var/run/slipway/push"
)

// Packing says what image a Job is to make.
type Packing struct {
	// Client must be one that may write Repository.
	Client     *registry.Client
	Repository string
	// Push is the request's own, if Repository is its.
	Push *spec.Push
	Form weights.Form
	// Known are layers that need not be sent if the registry still has them.
	Known []api.Layer
}

// Pack has the service's ServiceAccount push known.From as an image. Of known it takes only what an earlier stage found.
func (r *Runner) Pack(ctx context.Context, rev *revision.Revision, m spec.Model, known revision.Model, p Packing, out Output) (api.Fetched, error) {
	if err := p.Client.Prepare(ctx, p.Repository); err != nil {
		return api.Fetched{}, err
	}
	pod, err := r.packPod(rev, m, known, p)
	if err != nil {
		return api.Fetched{}, err
	}
	want, err := job.For(rev, rolePack, pod, m.Name, rev.Cause.Key)
	if err != nil {
		return api.Fetched{}, err
	}
	// These come after the name is made, since they grow while a Job runs that the next worker should adopt.
	c := &want.Spec.Template.Spec.Containers[0]
	for _, layer := range p.Known {
		layer.Repository = p.Client.Direct(layer.Repository)
		c.Args = append(c.Args, "--layer", fetchpod.Literal(asJSON(layer)))
	}
	live, err := r.ensure(ctx, want, out)
	if err != nil {
		return api.Fetched{}, err
	}
	// A tenant can write to its pods' logs, so no repository is taken from there.
	if tell := out.Layer; tell != nil {
		out.Layer = func(layer api.Layer) {
			layer.Repository = p.Repository
			tell(layer)
		}
	}
	last, err := r.follow(ctx, live, out)
	if err != nil {
		return api.Fetched{}, err
	}
	if last.Fetched != nil {
		if _, digest, _ := strings.Cut(last.Fetched.Image, "@"); verify.IsDigest(digest) {
			last.Fetched.Image = p.Repository + "@" + digest
			return *last.Fetched, nil
		}
	}
	return api.Fetched{}, wrongResult(rolePack)
}

func (r *Runner) packPod(rev *revision.Revision, m spec.Model, known revision.Model, p Packing) (corev1.PodTemplateSpec, error) {
	args := slices.Concat([]string{known.From.URI, "--push", p.Client.Direct(p.Repository), "--form", asJSON(p.Form)},
		fetchpod.Listing(rev.Defaults, known.From), fetchpod.Checks(m, known))
	var push spec.Push
	if p.Push != nil {
		push = *p.Push
	}
	if push.Secret != "" {
		args = append(args, "--push-secret", pushDir)
	}
	if host, _, _ := strings.Cut(p.Repository, "/"); push.PlainHTTP || slices.Contains(r.config.Registry.PlainHosts, host) {
		args = append(args, "--push-plain-http")
	}
	pod, err := r.fetchPod(rev, m, args)
	if err != nil {
		return pod, err
	}
	fetchpod.SetEnv(&pod.Spec.Containers[0], map[string]string{"TMPDIR": scratchDir})
	mount(&pod.Spec, "scratch", scratchDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	if push.Secret != "" {
		mount(&pod.Spec, "push", pushDir, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: push.Secret}})
	}
	return pod, nil
}

func asJSON(value any) string {
	data, _ := json.Marshal(value) // Strings and numbers cannot fail.
	return string(data)
}
