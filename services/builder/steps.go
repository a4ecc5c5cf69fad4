package builder

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/dockerfile"
	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/builtin"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/python"
	"github.com/slipway-ml/slipway/internal/recipe"
	"github.com/slipway-ml/slipway/internal/revision"
)

func (j *job) fromDockerfile(ctx context.Context, b engine.Build, file *dockerfile.File) (_ revision.Image, err error) {
	if b.Steps, err = j.steps(ctx); err != nil {
		return revision.Image{}, err
	}
	build := j.rev.Document.Spec.Build
	b.Steps.Name, b.Steps.Target, b.Steps.Dockerfile = recipe.DockerfileOf(*build), build.Target, file.Pinned(j.images())
	return j.runSteps(ctx, b, j.rev.BuildInputs())
}

// dependencies returns an image with a Python project's dependencies and none
// of its code. It is remembered by itself, so an edit of the code needs no engine.
func (j *job) dependencies(ctx context.Context, project python.Project) (pinnedRef string, err error) {
	pins := j.rev.Pins
	inputs := revision.Hash(pins.Platform, project.Dockerfile(pins.Image, pins.Build.Args, pins.Build.Secrets), project.Files.Listing.ContentDigest(),
		revision.Build{Args: pins.Build.Args, Secrets: pins.Build.Secrets, Compression: pins.Build.Compression}, j.rev.OwnRepository())
	if !j.forced() {
		if earlier, err := j.recall(ctx, inputs); err != nil {
			return "", err
		} else if earlier != nil {
			j.work.Notef("the dependencies have not changed: %s", earlier.Ref)
			return earlier.Ref, nil
		}
	}
	b := j.describe(project.Files, inputs)
	b.Labels = nil // the image that is made of it has its own
	if b.Steps, err = j.steps(ctx); err != nil {
		return "", err
	}
	var secrets []string
	for _, secret := range b.Steps.Secrets {
		secrets = append(secrets, secret.ID)
	}
	b.Steps.Name, b.Steps.Dockerfile = "build.python", project.Dockerfile(j.registry.Direct(pins.Image), pins.Build.Args, secrets)
	if err := project.Files.Save(ctx, j.registry.Artifacts(j.rev.Ref.Namespace)); err != nil {
		return "", err
	}
	made, err := j.runSteps(ctx, b, inputs)
	if err != nil {
		return "", err
	}
	return made.Ref, j.remember(ctx, inputs, made)
}

// images maps the names in a Dockerfile to their pins, at the address that engines reach.
func (j *job) images() map[string]string {
	images := map[string]string{}
	for name, pinned := range j.rev.Pins.Build.Images {
		images[name] = j.registry.Direct(pinned)
	}
	return images
}

// steps lays the document's settings over the operator's as they are now, so that a replay gets a mended one.
func (j *job) steps(ctx context.Context) (_ engine.Steps, err error) {
	asked, defaults, namespace := j.rev.Document.Spec.Build, j.Config.Build, j.rev.Ref.Namespace
	steps := engine.Steps{
		Images: slices.Compact(slices.Sorted(maps.Values(j.images()))), Args: j.rev.Pins.Build.Args,
		Fresh: j.forced(), Timeout: defaults.Timeout, Job: builtin.Job(defaults.Job.Value, asked.Job),
	}
	if asked.Timeout != nil {
		steps.Timeout = asked.Timeout.Duration
	}
	if asked.Cache == nil && defaults.Cache || asked.Cache != nil && *asked.Cache {
		steps.Cache = j.registry.CacheRepository(namespace)
	}
	steps.Secrets, err = builtin.Secrets(ctx, j.inputs, namespace, asked.Secrets, defaults.Secrets.Value)
	return steps, err
}

// runSteps has an engine run a Dockerfile, which need not give the same image twice. So what
// an earlier attempt at this very revision pushed is taken, by a tag that nothing else has.
func (j *job) runSteps(ctx context.Context, b engine.Build, inputs string) (revision.Image, error) {
	b.Steps.Tag = "build-" + strings.TrimPrefix(revision.Hash(inputs, j.rev.Ref, j.rev.Number, j.rev.CreatedAt.UnixNano()), "sha256:")[:40]
	if earlier, err := j.pushed(ctx, b, ":"+b.Steps.Tag); err == nil {
		j.work.Notef("an earlier attempt pushed %s", earlier.Ref)
		j.cancelJobs(ctx, true)
		return earlier, nil
	} else if fault.Of(err).Reason != fault.ImageNotFound {
		return revision.Image{}, err
	}
	run, err := j.engine(ctx, b)
	if err != nil {
		return revision.Image{}, err
	}
	log := j.newLog()
	made, err := run.Build(ctx, b, engine.Output{Log: log.line, Progress: j.work.Progress, Stalled: j.work.Stalled()})
	log.keep(ctx)
	if err == nil {
		_, digest, _ := strings.Cut(made.Ref, "@")
		return j.pushed(ctx, b, "@"+digest)
	}
	// A stale worker may have got to an immutable tag first.
	if earlier, notThere := j.pushed(ctx, b, ":"+b.Steps.Tag); notThere == nil {
		j.cancelJobs(ctx, true)
		return earlier, nil
	}
	return revision.Image{}, err
}

// pushed takes no engine's word for an image: it must be there, and for the platform.
func (j *job) pushed(ctx context.Context, b engine.Build, tagOrDigest string) (revision.Image, error) {
	pinned, err := j.registry.Pin(ctx, j.rev.Ref.Namespace, b.Repository+tagOrDigest, b.Platform)
	return revision.Image{Ref: pinned}, err
}

// engine returns the revision's, once the repositories that it writes are there.
func (j *job) engine(ctx context.Context, b engine.Build) (engine.Engine, error) {
	name, err := j.Config.Engine(j.rev.Document.Spec.Build.Engine)
	if err != nil {
		return nil, err
	}
	for _, repository := range []string{b.Repository, b.Steps.Cache} {
		if repository == "" {
			continue
		}
		if err := j.registry.Prepare(ctx, repository); err != nil {
			return nil, err
		}
	}
	j.work.Notef("building %s with %s", b.Steps.Name, name)
	return builtin.New(j.Config, j.inputs, name)
}
