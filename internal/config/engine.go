package config

import (
	"cmp"
	"slices"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// EngineImage is the image of an engine that runs as a Job, and the setting that names it.
type EngineImage struct {
	Engine         spec.Engine
	Setting, Image string
}

// JobEngines lists those that are set up and run as Jobs, which takes a cluster.
func (c Config) JobEngines() []EngineImage {
	return slices.DeleteFunc([]EngineImage{
		{spec.EngineBuildKit, "build.buildkit.image", c.Build.BuildKit.Image},
		{spec.EngineRootless, "build.rootless.image", c.Build.Rootless.Image},
		{spec.EngineKaniko, "build.kaniko.image", c.Build.Kaniko.Image},
	}, func(e EngineImage) bool { return e.Image == "" || c.Target != TargetKubernetes })
}

// Engines lists all that are set up.
func (c Config) Engines() (engines []spec.Engine) {
	if c.Build.Daemon.Address != "" {
		engines = append(engines, spec.EngineDaemon)
	}
	for _, job := range c.JobEngines() {
		engines = append(engines, job.Engine)
	}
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
