// Package bento reads a Bento, as BentoML builds it, and parts its models from its code.
package bento

import (
	"context"
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
)

const (
	// Dockerfile is where a Bento keeps its own.
	Dockerfile = "env/docker/Dockerfile"
	// Home is where that puts the Bento in the image.
	Home = "/home/bentoml/bento"
)

// Bento is a Bento taken apart.
type Bento struct {
	// Pins names each model that was inside by the URI of its tree in Inside.
	Pins revision.Bento
	// Code has no models, but has the `latest` file of each, and what [OnHost] installs from.
	Code   snapshot.Tree
	Inside []snapshot.Tree
	// BuildSecrets are the ids of those that its Dockerfile mounts.
	BuildSecrets []string
}

// Read takes apart the Bento in a tree, which must have the tag. The version "latest" matches any.
func Read(ctx context.Context, tree snapshot.Tree, asked string) (Bento, error) {
	m, err := readManifest(ctx, tree)
	if err != nil {
		return Bento{}, err
	}
	own := tag{m.Name, m.Version}
	if want, _ := parseTag(asked); want != own && want != (tag{own.name, latest}) {
		return Bento{}, invalid("build.bento is %s, but the context holds the Bento %s; correct one of them, or write %s:latest for any version", asked, own, own.name)
	}
	entry, err := m.entry()
	if err != nil {
		return Bento{}, err
	}
	b := Bento{Pins: revision.Bento{Tag: own.String(), ReadyPath: entry.readyPath()}}
	if b.Pins.Port, err = entry.port(); err != nil {
		return Bento{}, err
	}
	if err := b.split(ctx, tree, m.allModels()); err != nil {
		return Bento{}, err
	}
	if b.BuildSecrets, err = buildSecrets(ctx, tree, m); err != nil {
		return Bento{}, err
	}
	b.Code, err = withHostRequirements(ctx, b.Code, m)
	return b, err
}

var mountFlag = regexp.MustCompile(`--mount=(\S+)`)

func buildSecrets(ctx context.Context, tree snapshot.Tree, m manifest) ([]string, error) {
	var ids []string
	for _, env := range m.Envs {
		if env.Stage == "build" && env.Name != "" {
			ids = append(ids, env.Name)
		}
	}
	// The local target needs no Dockerfile.
	text, err := readOptional(ctx, tree, Dockerfile)
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for _, mount := range mountFlag.FindAllStringSubmatch(line, -1) {
			options := strings.Split(strings.ReplaceAll(mount[1], `"`, ""), ",")
			for _, option := range options {
				if id, ok := strings.CutPrefix(option, "id="); ok && slices.Contains(options, "type=secret") {
					ids = append(ids, id)
				}
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// readOptional returns "" for a file that is not there.
func readOptional(ctx context.Context, tree snapshot.Tree, name string) (string, error) {
	data, err := tree.ReadFile(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimPrefix(string(data), "\ufeff"), err
}
