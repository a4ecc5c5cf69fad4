// Package transfer moves pinned files from any source into a store or a
// directory, and checks every byte on the way.
package transfer

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/transfer/archive"
)

const (
	defaultConnections = 32
	defaultRangeBytes  = 16 << 20
	// filesPerConnection keeps the connections busy while other files are hashed and synced.
	filesPerConnection = 4
)

// Engine transfers models. A setting that is zero takes its default.
type Engine struct {
	Source source.Source
	// IdleTimeout is how long an origin, or another process with the same file, may make no progress.
	IdleTimeout time.Duration
	Limits      config.Limits
	// Connections is how many ranges are read at once, of all files together; RangeBytes is their size.
	Connections int
	RangeBytes  int64
	// Patience is the longest Retry-After to wait out, if over 10 s. A longer one ends the transfer.
	Patience time.Duration
	// Progress and Log may be nil. One transfer never calls them at the same time.
	Progress func(done, total int64)
	Log      func(line string)
}

// job is one run of the engine.
type job struct {
	src    source.Source
	idle   time.Duration
	limits config.Limits
	req    Request
	report *reporter

	rangeBytes int64
	// connections has a token for each range that is being read, and cores for each that is being hashed.
	connections, cores tokens
	pace               *pace
}

// tokens bounds how many goroutines do something. They get their turns in the order that they asked.
type tokens chan struct{}

func (t tokens) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t tokens) give() { <-t }

// local is a checked file on this machine. Its Checksum is its SHA-256.
type local = archive.File

func (e Engine) start(req Request) (*job, error) {
	if err := Check(req); err != nil {
		return nil, err
	}
	defaults := config.Default()
	j := &job{
		src: e.Source, req: req, limits: e.Limits,
		idle: e.idle(), pace: &pace{patience: e.Patience},
		rangeBytes:  cmp.Or(max(e.RangeBytes, 0), defaultRangeBytes),
		connections: make(tokens, cmp.Or(max(e.Connections, 0), defaultConnections)),
		cores:       make(tokens, min(2*runtime.GOMAXPROCS(0), defaultConnections)),
		report:      &reporter{progress: e.Progress, log: e.Log, total: req.Listing.Bytes()},
	}
	j.limits.ModelFiles = cmp.Or(j.limits.ModelFiles, defaults.Limits.ModelFiles)
	if j.limits.UnpackRatio == 0 && j.limits.UnpackBytes == 0 {
		j.limits.UnpackRatio, j.limits.UnpackBytes = defaults.Limits.UnpackRatio, defaults.Limits.UnpackBytes
	}
	if n := len(req.Listing.Files); n > j.limits.ModelFiles {
		return nil, fault.Permanent(fault.LimitExceeded,
			"%s holds %d files, more than the %d of limits.modelFiles; narrow it with include or exclude", req.name(), n, j.limits.ModelFiles)
	}
	return j, nil
}

func (e Engine) idle() time.Duration {
	return cmp.Or(max(e.IdleTimeout, 0), config.Default().Sources.IdleTimeout)
}

// forEach calls do for 0 to n-1, limit at a time, until one fails.
func forEach(ctx context.Context, n, limit int, do func(ctx context.Context, i int) error) error {
	g, groupCtx := errgroup.WithContext(ctx)
	g.SetLimit(limit)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		g.Go(func() error { return do(groupCtx, i) })
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// gather gets every file of the listing.
func (j *job) gather(ctx context.Context, get func(context.Context, source.File) (local, error)) ([]local, error) {
	files := make([]local, len(j.req.Listing.Files))
	j.report.flush()
	defer j.report.flush()
	return files, forEach(ctx, len(files), filesPerConnection*cap(j.connections), func(ctx context.Context, i int) (err error) {
		files[i], err = get(ctx, j.req.Listing.Files[i])
		return err
	})
}

// extract returns the model that the files of a packed request hold. What it writes is in dir, and not yet synced.
func (j *job) extract(ctx context.Context, files []local, dir string) (model []local, err error) {
	if j.req.Listing.Layers != nil {
		j.report.logf("applying the layers")
		if files, err = archive.Assemble(ctx, j.req.Listing, files, filepath.Join(dir, "layers"), j.limits); err != nil {
			return nil, fmt.Errorf("assembling %s: %w", j.req.name(), err)
		}
	}
	if j.req.Unpack {
		if len(files) > 1 {
			return nil, j.req.notOneArchive(len(files))
		}
		j.report.logf("unpacking %s", files[0].Path)
		if files, err = archive.Unpack(ctx, files[0].At, filepath.Join(dir, "archive"), j.limits); err != nil {
			return nil, fmt.Errorf("unpacking %s: %w", j.req.name(), err)
		}
	}
	return files, nil
}

func newLocal(f source.File, sum, at string) local {
	return local{File: source.File{Path: f.Path, Size: f.Size, Checksum: "sha256:" + sum}, At: at}
}

func listingOf(files []local) source.Listing {
	listing := source.Listing{Files: make([]source.File, len(files))}
	for i, f := range files {
		listing.Files[i] = f.File
	}
	return listing
}

// conclude holds the model to the request's digest. Nothing is published before it.
func (j *job) conclude(model source.Listing) (Result, error) {
	digest, _ := model.ModelDigest()
	return j.result(digest, len(model.Files), model.Bytes())
}

func (j *job) result(digest string, files int, bytes int64) (Result, error) {
	if err := j.req.checkDigest(digest); err != nil {
		return Result{}, err
	}
	return Result{Digest: digest, Files: files, Bytes: bytes, Fetched: j.report.fetched.Load(), Verified: j.req.verified()}, nil
}
