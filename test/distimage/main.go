// Command distimage pushes an unpacked OCI layout to a registry on loopback, pulls one platform's image back,
// and writes the program that the image starts to stdout. test/dist.sh runs it.
package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func main() {
	err := errors.New("usage: distimage LAYOUT TAG ARCH")
	if len(os.Args) == 4 {
		err = run(os.Args[1], os.Args[2], v1.Platform{OS: "linux", Architecture: os.Args[3]})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "distimage:", err)
		os.Exit(1)
	}
}

func run(dir, tag string, platform v1.Platform) error {
	index, err := tagged(dir, tag)
	if err != nil {
		return err
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	ref, err := name.NewTag(server.Listener.Addr().String() + "/image:" + tag)
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(ref, index); err != nil {
		return err
	}
	img, err := remote.Image(ref, remote.WithPlatform(platform))
	if err != nil {
		return err
	}
	if err := validate.Image(img); err != nil {
		return err
	}
	config, err := img.ConfigFile()
	if err != nil {
		return err
	}
	if config.Architecture != platform.Architecture || len(config.Config.Entrypoint) != 1 {
		return fmt.Errorf("the image for %s is for %s and starts %q", platform, config.Platform(), config.Config.Entrypoint)
	}
	files := mutate.Extract(img)
	defer files.Close()
	for r := tar.NewReader(files); ; {
		h, err := r.Next()
		if err != nil {
			return fmt.Errorf("look for an executable %s: %w", config.Config.Entrypoint[0], err)
		}
		if "/"+h.Name == config.Config.Entrypoint[0] && h.Mode&0o005 == 0o005 {
			_, err := io.Copy(os.Stdout, r)
			return err
		}
	}
}

func tagged(dir, tag string) (v1.ImageIndex, error) {
	top, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	manifest, err := top.IndexManifest()
	if err != nil {
		return nil, err
	}
	for _, d := range manifest.Manifests {
		if d.Annotations["org.opencontainers.image.ref.name"] == tag {
			return top.ImageIndex(d.Digest)
		}
	}
	return nil, fmt.Errorf("%s has no tag %s", dir, tag)
}
