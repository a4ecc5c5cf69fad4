// Package builtin makes the engines that run a Dockerfile, and merges a request's settings with the operator's.
package builtin

import (
	"context"
	"errors"
	"slices"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/buildjob"
	"github.com/slipway-ml/slipway/internal/engine/buildkit"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// New returns an engine that the operator has set up. It makes no connection.
func New(cfg config.Config, in *inputs.Inputs, name spec.Engine) (engine.Engine, error) {
	if !slices.Contains(cfg.Engines(), name) {
		return nil, fault.Permanent(fault.Unsupported, "the engine %q is not set up; have the operator do that, as docs/dockerfiles.md describes", name)
	}
	if cfg.Target == config.TargetKubernetes && in.Cluster == nil {
		return nil, errors.New("an engine needs the cluster, for its Secrets")
	}
	asJob := func(kind buildjob.Kind) engine.Engine {
		return buildjob.Engine{Kind: kind, Config: cfg, Inputs: in}
	}
	return map[spec.Engine]engine.Engine{
		spec.EngineDaemon:   buildkit.Daemon{Config: cfg, Cluster: in.Cluster},
		spec.EngineBuildKit: asJob(buildjob.BuildKit(cfg.Build.BuildKit)),
		spec.EngineRootless: asJob(buildjob.Rootless(cfg.Build.Rootless)),
		spec.EngineKaniko:   asJob(buildjob.Kaniko(cfg.Build.Kaniko)),
	}[name], nil
}

// Cancel deletes the build Jobs of the service's earlier revisions, and with includingOwn this one's too.
func Cancel(ctx context.Context, cfg config.Config, in *inputs.Inputs, rev *revision.Revision, includingOwn bool) error {
	if in.Cluster == nil || len(cfg.JobEngines()) == 0 {
		return nil
	}
	return buildjob.Cancel(ctx, in.Jobs.Plain(), rev, includingOwn)
}
