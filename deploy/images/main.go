// Command images builds the chart's images and pushes them, with no container engine. `make images` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-ml/slipway/deploy/internal/program"
)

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
	platforms, err := program.ParsePlatforms(platformList)
	if err != nil {
		return err
	}
	builder, err := program.NewBuilder(tag)
	if err != nil {
		return err
	}
	defer builder.Close()
	for _, p := range program.All {
		ref, err := reference(registry, p.Repository, tag)
		if err != nil {
			return err
		}
		index, err := builder.Index(ctx, p, platforms)
		if err != nil {
			return err
		}
		if err := remote.WriteIndex(ref, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
		digest, err := index.Digest()
		if err != nil {
			return err
		}
		fmt.Printf("%s@%s\n", ref, digest)
	}
	return nil
}

// reference reads the registry as the chart does.
func reference(registry, repository, tag string) (name.Tag, error) {
	options := []name.Option{name.StrictValidation}
	address, plain := strings.CutPrefix(strings.TrimPrefix(registry, "https://"), "http://")
	if plain {
		options = append(options, name.Insecure)
	}
	ref, err := name.NewTag(strings.TrimSuffix(address, "/")+"/"+repository+":"+tag, options...)
	if err != nil || address == "" || strings.Contains(address, "@") {
		return ref, errors.New("set REGISTRY to [http://]HOST[:PORT][/PREFIX], with no login, and TAG, if at all, to an image's tag")
	}
	return ref, nil
}
