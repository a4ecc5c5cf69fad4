// Command dist writes a release to dist/: binaries, images, the chart and their checksums. `make dist` runs it, from the repository's root.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-ml/slipway/deploy/internal/program"
)

const (
	out      = "dist"
	chartDir = "deploy/chart"
)

func main() {
	platforms := flag.String("platforms", "", "such as linux/amd64,darwin/arm64")
	trimpath := flag.Bool("trimpath", true, "leave this machine's paths out; false shares the build cache with `go build`, and is for checks only")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *platforms, *trimpath)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, platformList string, trimpath bool) error {
	platforms, err := program.ParsePlatforms(platformList)
	if err != nil {
		return err
	}
	version, err := chartVersion()
	if err != nil {
		return err
	}
	// With no stamp from git, a source archive gives the same bytes as a clone.
	builder, err := program.NewBuilder(version, fmt.Sprint("-trimpath=", trimpath), "-buildvcs=false")
	if err != nil {
		return err
	}
	defer builder.Close()
	if err := errors.Join(os.RemoveAll(out), os.Mkdir(out, 0o755)); err != nil {
		return err
	}
	for _, platform := range platforms {
		executable, err := builder.Compile(ctx, program.Slipway, platform)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("slipway_%s_%s_%s.tar.gz", version, platform.OS, platform.Architecture)
		if err := pack(name, []member{{"LICENSE", "LICENSE", 0o644}, {"slipway", executable, 0o755}}); err != nil {
			return err
		}
	}
	if linux := slices.DeleteFunc(platforms, func(p v1.Platform) bool { return p.OS != "linux" }); len(linux) > 0 {
		for _, p := range program.All {
			index, err := builder.Index(ctx, p, linux)
			if err != nil {
				return err
			}
			if err := packImage(p.Repository+"_"+version+"_oci.tar", index, version); err != nil {
				return err
			}
		}
	}
	// Helm wants a chart's files in a directory of the chart's name.
	chart, err := membersOf(chartDir, "slipway")
	if err != nil {
		return err
	}
	if err := pack("slipway-"+version+".tgz", append(chart, member{"slipway/LICENSE", "LICENSE", 0o644})); err != nil {
		return err
	}
	return writeChecksums()
}

// chartVersion is the release's, which is written nowhere else.
func chartVersion() (string, error) {
	data, err := os.ReadFile(filepath.Join(chartDir, "Chart.yaml"))
	if err != nil {
		return "", err
	}
	var chart struct {
		Version    string `yaml:"version"`
		AppVersion string `yaml:"appVersion"`
	}
	if err := yaml.Unmarshal(data, &chart); err != nil {
		return "", err
	}
	if chart.Version == "" || chart.Version != chart.AppVersion {
		return "", fmt.Errorf("%s/Chart.yaml has version %q and appVersion %q: set both to the release's", chartDir, chart.Version, chart.AppVersion)
	}
	return chart.Version, nil
}

// packImage writes an OCI layout that holds one tagged index.
func packImage(name string, index v1.ImageIndex, tag string) error {
	dir, err := os.MkdirTemp("", "slipway-layout-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	written, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	if err := written.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})); err != nil {
		return err
	}
	members, err := membersOf(dir, "")
	if err != nil {
		return err
	}
	return pack(name, members)
}

// writeChecksums comes last, so a release that has the file is whole.
func writeChecksums() error {
	entries, err := os.ReadDir(out)
	if err != nil {
		return err
	}
	var sums []byte
	for _, entry := range entries {
		h := sha256.New()
		if err := copyFile(h, filepath.Join(out, entry.Name())); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", h.Sum(nil), entry.Name())
	}
	fmt.Printf("%s", sums)
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

func copyFile(w io.Writer, name string) error {
	in, err := os.Open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	_, err = io.Copy(w, in)
	return err
}
