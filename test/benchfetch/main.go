// Benchfetch times `slipway fetch` beside other downloaders, and says which
// of its targets it meets. docs/models.md has the method and the figures.
package main

import (
	"context"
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
	rounds       int
}

func main() {
	o := options{only: regexp.MustCompile("")}
	flag.StringVar(&o.dir, "dir", os.TempDir(), "a `directory` on the disk to measure, with 23 GiB free")
	flag.StringVar(&o.slipway, "slipway", "", "the `binary` to measure; by default it is built")
	flag.TextVar(o.only, "only", regexp.MustCompile(""), "run only the clients that match this `regexp`")
	flag.IntVar(&o.rounds, "rounds", 3, "how often each client runs; the two longest run once")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchfetch:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	dir, err := os.MkdirTemp(o.dir, "benchfetch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if o.slipway == "" {
		if o.slipway, err = benchwork.Build(ctx, dir); err != nil {
			return err
		}
	}
	shards, err := benchwork.Shards(dir, 4, benchwork.ShardBytes)
	if err != nil {
		return err
	}
	small := benchwork.SmallFiles(20_000)
	models := map[string]benchwork.Model{
		"work": slices.Concat(shards, small[:200]), "huge": slices.Concat(benchwork.Repeated(shards, 10), small[:200]),
		"few": small[:2000], "many": small,
	}
	server := benchwork.Serve(models)
	defer server.Close()

	all := slices.DeleteFunc(clients(o.slipway, server.URL), func(c *client) bool { return !o.only.MatchString(c.name) || !installed(c) })
	env := benchwork.Environment(filepath.Join(dir, "home"), server.URL)
	for round := range o.rounds {
		for _, c := range all {
			if c.once && round < o.rounds-1 {
				continue
			}
			if err := c.measure(ctx, models[c.model], filepath.Join(dir, "out"), env); err != nil {
				return err
			}
		}
	}
	return printTable(os.Stdout, all)
}

func installed(c *client) bool {
	if c.command == nil {
		return true
	}
	_, err := exec.LookPath(c.command[0])
	if err != nil {
		fmt.Fprintf(os.Stderr, "leaving out %s: %v\n", c.name, err)
	}
	return err == nil
}
