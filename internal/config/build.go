package config

import (
	"encoding/json"
	"time"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// Build holds the engines, and the defaults that a document's build may override.
type Build struct {
	// Engine is the default. It may be left out where only one is set up.
	Engine spec.Engine `yaml:"engine"`
	// Each of these is set up by giving it an address or an image.
	Daemon   Daemon    `yaml:"daemon"`
	BuildKit JobEngine `yaml:"buildkit"`
	Rootless JobEngine `yaml:"rootless"`
	Kaniko   JobEngine `yaml:"kaniko"`

	Timeout     time.Duration            `yaml:"timeout"`
	Cache       bool                     `yaml:"cache"`
	Compression spec.Compression         `yaml:"compression"`
	Args        map[string]string        `yaml:"args"`
	Secrets     Part[[]spec.BuildSecret] `yaml:"secrets"`
	Job         Part[spec.BuildJob]      `yaml:"job"`
	Python      Python                   `yaml:"python"`
	// WeightsBase, if set, lies under the weights of delivery: image. KServe's modelcar needs a shell there.
	WeightsBase string `yaml:"weightsBase"`
}

// Daemon is a BuildKit that runs already.
type Daemon struct {
	// Address is tcp://HOST:PORT or unix://PATH.
	Address string `yaml:"address"`
	TLS     TLS    `yaml:"tls"`
}

// JobEngine is an engine that runs as a Kubernetes Job.
type JobEngine struct {
	Image string `yaml:"image"`
	// Flags are added to those of buildkitd, or of kaniko's executor.
	Flags []string `yaml:"flags"`
}

// Python is what build.python builds on.
type Python struct {
	// Image has {version} where the version goes.
	Image   string `yaml:"image"`
	Version string `yaml:"version"`
}

func defaultBuild() Build {
	return Build{
		Timeout: time.Hour, Cache: true, Compression: spec.CompressionGzip,
		Python: Python{Image: "python:{version}-slim", Version: "3.12"},
	}
}

// Part is a setting that is written as the same part of a document is.
type Part[T any] struct{ Value T }

// UnmarshalYAML goes by the type's JSON names, and refuses one that it does not know.
func (p *Part[T]) UnmarshalYAML(node *yaml.Node) error {
	text, err := yaml.Marshal(node)
	if err != nil {
		return err
	}
	*p = Part[T]{}
	return kubeyaml.UnmarshalStrict(text, &p.Value)
}

// MarshalYAML implements [yaml.Marshaler].
func (p Part[T]) MarshalYAML() (any, error) {
	text, err := json.Marshal(p.Value)
	if err != nil {
		return nil, err
	}
	var plain any
	return plain, yaml.Unmarshal(text, &plain)
}
