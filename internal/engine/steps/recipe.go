// Package steps is what the engines that run a Dockerfile share: the build as
// plain data, its log, and the words for its failures.
package steps

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Recipe is a build with nothing secret in it. Every image is at the address that Jobs use.
type Recipe struct {
	Namespace string `json:"namespace"`
	Service   string `json:"service"`
	// Dockerfile is the text, and Name is its path in the context.
	Dockerfile  string            `json:"dockerfile"`
	Name        string            `json:"name"`
	Target      string            `json:"target,omitempty"`
	Platform    string            `json:"platform"`
	Args        map[string]string `json:"args,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Compression spec.Compression  `json:"compression,omitempty"`
	// Images are all that it may pull, as NAME@DIGEST.
	Images      []string `json:"images,omitempty"`
	Destination string   `json:"destination"`
	Tag         string   `json:"tag"`
	Cache       string   `json:"cache,omitempty"`
	Fresh       bool     `json:"fresh,omitempty"`
	// Repositories are those of the destination, the cache and the images, in that order.
	Repositories []Repository `json:"repositories"`
}

// Repository is one that a build needs.
type Repository struct {
	// Name is HOST/PATH.
	Name      string `json:"name"`
	PlainHTTP bool   `json:"plainHTTP,omitempty"`
	// Own means that it lies under the platform's address.
	Own bool `json:"own,omitempty"`
}

// Host is HOST[:PORT].
func (r Repository) Host() string {
	host, _, _ := strings.Cut(r.Name, "/")
	return host
}

// Of returns a build's recipe, which is the same in each attempt.
func Of(ctx context.Context, b engine.Build) (Recipe, error) {
	s := b.Steps
	r := Recipe{
		Namespace: b.For.Ref.Namespace, Service: b.For.Ref.Name, Dockerfile: s.Dockerfile, Name: s.Name, Target: s.Target,
		Platform: b.Platform, Args: s.Args, Labels: b.Labels, Compression: b.Compression, Tag: s.Tag, Fresh: s.Fresh,
	}
	// need returns the reference in full, as engines write it.
	need := func(ref string) (string, error) {
		named, err := reference.ParseNormalizedNamed(b.Registry.Direct(ref))
		if err != nil {
			return "", fault.Permanent(fault.InvalidBuild, "%q is not an image reference: %w", ref, err)
		}
		name := named.Name()
		if !slices.ContainsFunc(r.Repositories, func(known Repository) bool { return known.Name == name }) {
			login, err := b.Registry.Login(ctx, r.Namespace, name)
			if err != nil {
				return "", err
			}
			r.Repositories = append(r.Repositories, Repository{Name: name, PlainHTTP: login.PlainHTTP, Own: b.Registry.Owns(name)})
		}
		if pinned, ok := named.(reference.Digested); ok {
			return name + "@" + pinned.Digest().String(), nil
		}
		return name, nil
	}
	var err error
	if r.Destination, err = need(b.Repository); err != nil {
		return Recipe{}, err
	}
	if s.Cache != "" {
		if r.Cache, err = need(s.Cache); err != nil {
			return Recipe{}, err
		}
	}
	for _, image := range slices.Sorted(slices.Values(s.Images)) {
		if image, err = need(image); err != nil {
			return Recipe{}, err
		}
		r.Images = append(r.Images, image)
	}
	return r, nil
}

// IsPlain reports whether one of the repositories is reached without TLS.
func (r Recipe) IsPlain(name string) bool {
	return slices.ContainsFunc(r.Repositories, func(repo Repository) bool { return repo.Name == name && repo.PlainHTTP })
}

// PlainHosts lists the registries that are reached without TLS.
func (r Recipe) PlainHosts() (hosts []string) {
	for _, repo := range r.Repositories {
		if repo.PlainHTTP && !slices.Contains(hosts, repo.Host()) {
			hosts = append(hosts, repo.Host())
		}
	}
	return hosts
}

// Dir holds a build's files.
type Dir string

// Context is the directory of the context.
func (d Dir) Context() string { return filepath.Join(string(d), "context") }

// Dockerfile lies beside the context, so that `COPY .` does not find it with its images pinned.
func (d Dir) Dockerfile() string { return filepath.Join(string(d), "dockerfile", "Dockerfile") }

// Write puts the context and the Dockerfile in a directory that has neither.
func (r Recipe) Write(ctx context.Context, tree snapshot.Tree, dir Dir) error {
	for _, sub := range []string{dir.Context(), filepath.Dir(dir.Dockerfile())} {
		if err := errors.Join(os.Mkdir(sub, 0o755), os.Chmod(sub, 0o755)); err != nil {
			return err
		}
	}
	// A Dockerfile's own ignore file takes the place of the context's, and is found by its name.
	switch rules, err := tree.ReadFile(ctx, r.Name+".dockerignore"); {
	case err == nil:
		if err := os.WriteFile(dir.Dockerfile()+".dockerignore", append(rules, '\n'), 0o644); err != nil {
			return err
		}
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := os.WriteFile(dir.Dockerfile(), []byte(r.Dockerfile), 0o644); err != nil {
		return err
	}
	return tree.Write(ctx, dir.Context())
}
