// Package initializer does the work of KServe's and Seldon's storage
// initializers, given their arguments and their variables.
package initializer

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/builtin"
	"github.com/slipway-ml/slipway/internal/transfer"
)

const progressEvery = 5 * time.Second

// Pair is one model, and the directory that it goes to.
type Pair struct{ URI, Dir string }

// Initializer fetches models as an init container of KServe or Seldon would.
type Initializer struct {
	// Environment is the container's.
	Environment source.Credentials
	Limits      config.Limits
	IdleTimeout time.Duration
	// Log takes lines for the container's log.
	Log func(line string)
}

func (in Initializer) logf(format string, args ...any) { in.Log(fmt.Sprintf(format, args...)) }

// Run fetches the models in order. It reads every URI first, so that a mistake in the last costs no transfer.
func (in Initializer) Run(ctx context.Context, pairs []Pair) error {
	env, err := readEnvironment(in.Environment, in.logf)
	if err != nil {
		return err
	}
	origins := make([]origin, len(pairs))
	for i, pair := range pairs {
		if origins[i], err = env.locate(pair); err != nil {
			return err
		}
	}
	for i, from := range origins {
		if from.inPlace {
			in.logf("nothing to fetch: %s is filled by other means", pairs[i].URI)
		} else if err := in.fetch(ctx, env, from, pairs[i].Dir); err != nil {
			return err
		}
	}
	return nil
}

func (in Initializer) fetch(ctx context.Context, env environment, from origin, dir string) error {
	name, start := source.Redact(from.uri), time.Now()
	in.logf("fetching %s to %s", name, dir)
	transport := netguard.Open().Transport()
	transport.TLSClientConfig.RootCAs = netguard.Roots(env.authorities...)
	defer transport.CloseIdleConnections()
	engine := transfer.Engine{
		Patience: transfer.LongPatience,
		Source: builtin.New(builtin.Options{
			Transport: transport, Credentials: from.creds, FileRoots: []string{"/"}, MaxFiles: in.Limits.ModelFiles,
		}),
		IdleTimeout: in.IdleTimeout, Limits: in.Limits, Log: in.Log, Progress: in.progress(),
	}
	listing, err := engine.Resolve(ctx, from.uri)
	if err != nil {
		return err
	}
	keep := env.filter
	if from.unfiltered {
		keep = filter{}
	}
	if listing, err = keep.apply(name, listing); err != nil {
		return err
	}
	req := transfer.Request{URI: from.uri, Listing: listing, Unpack: from.unpacks(listing)}
	// What layers hold is known only once they are fetched.
	if listing.Layers == nil {
		keep = filter{}
	}

	dest, err := openDestination(dir, name)
	if err != nil {
		return err
	}
	defer dest.close()
	if err := dest.prepare(req); err != nil {
		return err
	}
	result, err := engine.Fetch(ctx, req, dest.stagingDir(), nil)
	if err != nil {
		return err
	}
	placed, err := dest.publish(result.Files, keep)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	in.logf("done: files=%d fetched=%d verified=%s seconds=%.1f", placed, result.Fetched, result.Verified, time.Since(start).Seconds())
	return nil
}

func (in Initializer) progress() func(done, total int64) {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= progressEvery {
			last = time.Now()
			in.logf("%s of %s", humanize.IBytes(uint64(done)), humanize.IBytes(uint64(total)))
		}
	}
}
