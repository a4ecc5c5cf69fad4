package config

import (
	"cmp"
	"slices"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Engines lists those that are set up. Only the daemon works without a cluster.
func (c Config) Engines() (engines []spec.Engine) {
	add := func(engine spec.Engine, setUp bool) {
		if setUp {
			engines = append(engines, engine)
		}
	}
	b, jobs := c.Build, c.Target == TargetKubernetes
	add(spec.EngineDaemon, b.Daemon.Address != "")
	add(spec.EngineBuildKit, jobs && b.BuildKit.Image != "")
	add(spec.EngineRootless, jobs && b.Rootless.Image != "")
	add(spec.EngineKaniko, jobs && b.Kaniko.Image != "")
	return engines
}

// Engine is the one that runs a request's Dockerfile, given the one that it asks for, if any.
func (c Config) Engine(asked spec.Engine) (spec.Engine, error) {
	engines := c.Engines()
	switch engine := cmp.Or(asked, c.Build.Engine); {
	case len(engines) == 0 && c.Target == TargetLocal:
		return "", fault.Permanent(fault.Unsupported,
			"the local target cannot run build.dockerfile without a BuildKit daemon; set build.daemon.address in the settings, or use build.python or build.base")
	case len(engines) == 0:
		return "", fault.Permanent(fault.Unsupported,
			"this build needs an engine, and none is set up; have the operator set build.daemon.address, or the image of build.buildkit, build.rootless or build.kaniko")
	case engine == "":
		return engines[0], nil
	case !slices.Contains(engines, engine):
		return "", fault.Permanent(fault.Unsupported, "the engine %s is not set up here; choose one of %s, or leave build.engine out", engine, engines)
	default:
		return engine, nil
	}
}
