// Command images builds the chart's images and pushes them, with no container engine. `make images` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-ml/slipway/internal/image"
)

// program is a main package, of the version that go.mod names, and its place in an image.
type program struct{ repository, pkg, place string }

// A repository's name has no slash, dot or underscore, so no registry.naming gives it to a namespace.
// NATS and etcd lie where their makers' images have them.
var programs = []program{
	{"slipway", "github.com/slipway-ml/slipway/cmd/slipway", "/usr/local/bin/slipway"},
	{"slipway-nats", "github.com/nats-io/nats-server/v2", "/nats-server"},
	{"slipway-etcd", "go.etcd.io/etcd/server/v3", "/usr/local/bin/etcd"},
}

func main() {
	registry := flag.String("registry", "", "[http://]HOST[:PORT][/PREFIX]")
	tag := flag.String("tag", "", "the images' tag")
	platforms := flag.String("platforms", "", "such as linux/amd64,linux/arm64")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *registry, *tag, *platforms)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "images:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, registry, tag, platformList string) error {
	var platforms []v1.Platform
	for text := range strings.SplitSeq(platformList, ",") {
		arch, ok := strings.CutPrefix(strings.TrimSpace(text), "linux/")
		if !ok {
			return fmt.Errorf("PLATFORMS has %q: write linux/ARCH, as in linux/amd64,linux/arm64", text)
		}
		platforms = append(platforms, v1.Platform{OS: "linux", Architecture: arch})
	}
	scratch, err := os.MkdirTemp("", "slipway-images-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	for _, p := range programs {
		ref, err := p.reference(registry, tag)
		if err != nil {
			return err
		}
		digest, err := p.push(ctx, ref, platforms, scratch)
		if err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
		fmt.Printf("%s@%s\n", ref, digest)
	}
	return nil
}

// reference reads the registry as the chart does.
func (p program) reference(registry, tag string) (name.Tag, error) {
	options := []name.Option{name.StrictValidation}
	address, plain := strings.CutPrefix(strings.TrimPrefix(registry, "https://"), "http://")
	if plain {
		options = append(options, name.Insecure)
	}
	ref, err := name.NewTag(strings.TrimSuffix(address, "/")+"/"+p.repository+":"+tag, options...)
	if err != nil || address == "" || strings.Contains(address, "@") {
		return ref, errors.New("set REGISTRY to [http://]HOST[:PORT][/PREFIX], with no login, and TAG, if at all, to an image's tag")
	}
	return ref, nil
}

func (p program) push(ctx context.Context, ref name.Tag, platforms []v1.Platform, scratch string) (v1.Hash, error) {
	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		executable := filepath.Join(scratch, p.repository+"-"+platform.Architecture)
		build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", executable, p.pkg)
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
		if out, err := build.CombinedOutput(); err != nil {
			return v1.Hash{}, fmt.Errorf("compile for %s: %w\n%s", platform, err, out)
		}
		spool, err := os.Create(executable + ".layer")
		if err != nil {
			return v1.Hash{}, err
		}
		defer spool.Close()
		img, err := image.OfProgram(platform, executable, p.place, spool)
		if err != nil {
			return v1.Hash{}, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if err := remote.WriteIndex(ref, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return v1.Hash{}, err
	}
	return index.Digest()
}
