package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/slipway-ml/slipway/internal/api"
)

const (
	fromS3       = "slipway, S3"
	fromDisk     = "slipway, file://"
	bare         = "the shards alone, by PUT"
	gzipped      = "BuildKit, gzip"
	uncompressed = "BuildKit, uncompressed"
)

// builder is one row of the table.
type builder struct {
	name    string
	needs   []string
	start   func(*site) (running, error)
	once    bool
	samples []sample
}

// running is a builder that is ready, with nothing cached.
type running struct {
	// pids are all its processes, and mover the one that the weights go through.
	pids  []int
	mover int
	build func() error
}

func builders() []*builder {
	buildKit := []string{"buildkitd", "buildctl", "runc"}
	return []*builder{
		{name: fromS3, start: func(s *site) (running, error) { return s.startSlipway("s3://crc/work") }},
		{name: uncompressed, needs: buildKit, start: func(s *site) (running, error) { return s.startBuildKit(",compression=uncompressed") }},
		{name: fromDisk, start: func(s *site) (running, error) { return s.startSlipway("file://" + filepath.Join(s.context, "model")) }},
		{name: bare, start: (*site).startBare},
		{name: gzipped, needs: buildKit, once: true, start: func(s *site) (running, error) { return s.startBuildKit("") }},
	}
}

func (s *site) startSlipway(uri string) (running, error) {
	dir, document := s.path("dev"), s.path("service.yaml")
	err := os.WriteFile(document, fmt.Appendf(nil, `
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: bench}
spec:
  deploy: false
  build: {context: %q, base: scratch}
  command: [/app/server]
  models: [{name: weights, uri: %q, delivery: bake}]
`, filepath.Join(s.context, "src"), uri), 0o644)
	if err != nil {
		return running{}, err
	}
	var dev api.Dev
	pid, err := s.start(func() error {
		data, err := os.ReadFile(filepath.Join(dir, api.DevFile))
		return errors.Join(err, json.Unmarshal(data, &dev))
	}, s.slipway, "dev", "--dir", dir, "--listen", "127.0.0.1:0", "--registry", s.registry)
	if err != nil {
		return running{}, err
	}
	s.env = append(s.env, "SLIPWAY_SERVER="+dev.Server, "SLIPWAY_TOKEN="+dev.Token)
	r := running{pids: []int{pid}, mover: dev.PIDs["seeder"][0], build: func() error {
		var status api.Status
		out, err := s.run(s.slipway, "apply", "-f", document, "-o", "json")
		if err == nil && (json.Unmarshal(out, &status) != nil || len(status.Models) != 1 || status.Models[0].Digest != s.digest) {
			err = fmt.Errorf("the model's digest is not %s in %s", s.digest, out)
		}
		return err
	}}
	for _, pids := range dev.PIDs {
		r.pids = append(r.pids, pids...)
	}
	return r, nil
}

func (s *site) startBuildKit(output string) (running, error) {
	address := "unix://" + s.path("socket")
	err := errors.Join(os.Mkdir(s.path("recipe"), 0o755), os.WriteFile(s.path("buildkitd.toml"), nil, 0o644),
		os.WriteFile(s.path("recipe/Dockerfile"), []byte("FROM scratch\nCOPY model /mnt/models/weights\nCOPY src /app\n"), 0o644))
	if err != nil {
		return running{}, err
	}
	pid, err := s.start(func() error {
		_, err := s.run("buildctl", "--addr", address, "debug", "workers")
		return err
	}, "buildkitd", "--addr", address, "--root", s.path("state"), "--config", s.path("buildkitd.toml"),
		"--otel-socket-path", s.path("otel"), "--containerd-worker=false", "--cdi-disabled")
	return running{pids: []int{pid}, mover: pid, build: func() error {
		_, err := s.run("buildctl", "--addr", address, "build", "--frontend", "dockerfile.v0",
			"--local", "context="+s.context, "--local", "dockerfile="+s.path("recipe"),
			"--output", "type=image,push=true,registry.insecure=true,name="+s.registry+"/bench:latest"+output)
		return err
	}}, err
}
