// Package program compiles the programs that the chart runs, and makes their images with no container engine.
package program

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/slipway-ml/slipway/internal/image"
)

const module = "github.com/slipway-ml/slipway"

// Program is a main package, of the version that go.mod names, and its place in an image.
type Program struct {
	// Repository has no slash, dot or underscore, so no registry.naming gives it to a namespace.
	Repository string
	pkg, place string
}

// Slipway is the one binary.
var Slipway = Program{"slipway", module + "/cmd/slipway", "/usr/local/bin/slipway"}

// All are those of the chart. NATS and etcd lie where their makers' images have them.
var All = []Program{
	Slipway,
	{"slipway-nats", "github.com/nats-io/nats-server/v2", "/nats-server"},
	{"slipway-etcd", "go.etcd.io/etcd/server/v3", "/usr/local/bin/etcd"},
}

// ParsePlatforms reads a list such as linux/amd64,linux/arm64.
func ParsePlatforms(list string) ([]v1.Platform, error) {
	var platforms []v1.Platform
	for text := range strings.SplitSeq(list, ",") {
		parts := strings.Split(strings.TrimSpace(text), "/")
		if len(parts) != 2 || parts[0] == "" || parts[1] == "" {
			return nil, fmt.Errorf("PLATFORMS has %q: write OS/ARCH, as in linux/amd64,linux/arm64", text)
		}
		platforms = append(platforms, v1.Platform{OS: parts[0], Architecture: parts[1]})
	}
	return platforms, nil
}

// Builder compiles each program once for each platform. What it returns lasts until [Builder.Close].
type Builder struct {
	version, scratch string
	flags            []string
	spools           []*os.File
}

// NewBuilder stamps Slipway with the version, and gives the flags to `go build`.
func NewBuilder(version string, flags ...string) (*Builder, error) {
	scratch, err := os.MkdirTemp("", "slipway-programs-")
	if err != nil {
		return nil, err
	}
	return &Builder{version: version, scratch: scratch, flags: flags}, nil
}

// Close removes what was compiled.
func (b *Builder) Close() error {
	for _, spool := range b.spools {
		spool.Close()
	}
	return os.RemoveAll(b.scratch)
}

// Compile returns the path of a static executable.
func (b *Builder) Compile(ctx context.Context, p Program, platform v1.Platform) (string, error) {
	executable := filepath.Join(b.scratch, p.Repository+"-"+platform.OS+"-"+platform.Architecture)
	if _, err := os.Stat(executable); err == nil {
		return executable, nil
	}
	args := append([]string{"build", "-ldflags=-s -w -X " + module + "/internal/version.stamp=" + b.version, "-o", executable}, b.flags...)
	build := exec.CommandContext(ctx, "go", append(args, p.pkg)...)
	// The workspace's other module must not raise the version of a dependency.
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("compile %s for %s: %w\n%s", p.Repository, platform, err, out)
	}
	return executable, nil
}

// Index returns the program's image for each of the platforms, which must be Linux's.
func (b *Builder) Index(ctx context.Context, p Program, platforms []v1.Platform) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		if platform.OS != "linux" {
			return nil, fmt.Errorf("PLATFORMS has %q: write linux/ARCH, as in linux/amd64,linux/arm64", platform)
		}
		executable, err := b.Compile(ctx, p, platform)
		if err != nil {
			return nil, err
		}
		spool, err := os.CreateTemp(b.scratch, "layer-")
		if err != nil {
			return nil, err
		}
		b.spools = append(b.spools, spool)
		img, err := image.OfProgram(platform, executable, p.place, spool)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}
