// Benchbake times the baking of a model into an image beside BuildKit, and says which of
// its targets Slipway meets. It needs Linux. docs/weights-images.md has the method.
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
	"regexp"
	"slices"
	"syscall"

	"github.com/slipway-ml/slipway/test/benchwork"
)

type options struct {
	dir, slipway string
	only         *regexp.Regexp
	rounds, mib  int
}

func main() {
	o := options{only: regexp.MustCompile("")}
	flag.StringVar(&o.dir, "dir", os.TempDir(), "a `directory` on the disk to measure, with 6 times the size free")
	flag.StringVar(&o.slipway, "slipway", "", "the `binary` to measure; by default it is built")
	flag.TextVar(o.only, "only", regexp.MustCompile(""), "run only the builders that match this `regexp`")
	flag.IntVar(&o.rounds, "rounds", 3, "how often each builder runs; the slowest runs once")
	flag.IntVar(&o.mib, "mib", 4*benchwork.ShardBytes>>20, "the size of the four shards together, a multiple of 32")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchbake:", err)
		os.Exit(1)
	}
}

// work is what every builder is given.
type work struct {
	// context has the directories model and src. origin serves the model too.
	context, origin string
	digest          string
	slipway         string
}

func run(ctx context.Context, o options) error {
	if o.mib <= 0 || o.mib%32 != 0 {
		return errors.New("-mib takes a multiple of 32")
	}
	if _, err := exec.LookPath("docker-registry"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(o.dir, "benchbake-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	w := work{context: filepath.Join(dir, "context"), slipway: o.slipway}
	if w.slipway == "" {
		if w.slipway, err = benchwork.Build(ctx, dir); err != nil {
			return err
		}
	}
	small, modelDir := benchwork.SmallFiles(200), filepath.Join(w.context, "model")
	if err := errors.Join(os.Mkdir(w.context, 0o755), small.Write(modelDir), small.Write(filepath.Join(w.context, "src"))); err != nil {
		return err
	}
	shards, err := benchwork.Shards(modelDir, 4, int64(o.mib)<<20/4)
	if err != nil {
		return err
	}
	model := slices.Concat(shards, small)
	server := benchwork.Serve(map[string]benchwork.Model{"work": model})
	defer server.Close()
	w.origin, w.digest = server.URL, model.Digest()

	all := slices.DeleteFunc(builders(), func(b *builder) bool { return !o.only.MatchString(b.name) || !b.installed() })
	for round := range o.rounds {
		for _, b := range all {
			if b.once && round > 0 {
				continue
			}
			if err := b.measure(ctx, w, filepath.Join(dir, "run")); err != nil {
				return fmt.Errorf("%s: %w", b.name, err)
			}
		}
	}
	return printTable(os.Stdout, all, float64(o.mib))
}
