// Package transfer moves pinned files from any source into a store or a
// directory, and checks every byte on the way.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store/disk"
	"github.com/slipway-ml/slipway/internal/transfer/archive"
)

const parallelFiles = 16

// Engine transfers models. A setting that is zero takes its default from package config.
type Engine struct {
	Source source.Source
	// IdleTimeout is how long an origin, or another process with the same file, may make no progress.
	IdleTimeout time.Duration
	Limits      config.Limits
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
}

// local is a checked file on this machine. Its Checksum is its SHA-256.
type local = archive.File

func (e Engine) start(req Request) (*job, error) {
	if err := Check(req); err != nil {
		return nil, err
	}
	defaults := config.Default()
	j := &job{
		src: e.Source, req: req, limits: e.Limits,
		idle:   cmp.Or(max(e.IdleTimeout, 0), defaults.Sources.IdleTimeout),
		report: &reporter{progress: e.Progress, log: e.Log, total: req.Listing.Bytes()},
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

// Resolve pins a URI, with the same quick retries as a transfer. It suits callers with no retry loop of their own.
func (e Engine) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	retries := retrier{report: &reporter{log: e.Log}}
	for {
		listing, err := e.Source.Resolve(ctx, uri)
		if err == nil {
			return listing, nil
		}
		if err := retries.wait(ctx, err); err != nil {
			return source.Listing{}, err
		}
	}
}

// Probe asks whether the origin still serves the pinned versions. It reads at most a byte of each file.
func Probe(ctx context.Context, src source.Source, req Request) error {
	return forEach(ctx, len(req.Listing.Files), func(ctx context.Context, i int) error {
		f := req.Listing.Files[i]
		return read(ctx, src, req, span{f, 0, min(f.Size, 1)}, config.Default().Sources.IdleTimeout, io.Discard)
	})
}

// forEach calls do for 0 to n-1, several at a time, until one fails.
func forEach(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	g, groupCtx := errgroup.WithContext(ctx)
	g.SetLimit(parallelFiles)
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
	return files, forEach(ctx, len(files), func(ctx context.Context, i int) (err error) {
		files[i], err = get(ctx, j.req.Listing.Files[i])
		return err
	})
}

func (j *job) unpack(ctx context.Context, packed local, dir string) ([]local, error) {
	j.report.logf("unpacking %s", packed.Path)
	files, err := archive.Unpack(ctx, packed.At, dir, j.limits)
	if err != nil {
		return nil, fmt.Errorf("unpacking %s: %w", j.req.name(), err)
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

func (j *job) needSpace(dir string, bytes int64) error {
	if free := disk.Free(dir); bytes > free {
		return fault.Permanent(fault.NoSpace, "%s needs %s (%d bytes) more in %s, which has %s free; make room and try again",
			j.req.name(), humanize.IBytes(uint64(bytes)), bytes, dir, humanize.IBytes(uint64(free)))
	}
	return nil
}

// classifyFull names a disk that filled up after needSpace had passed.
func classifyFull(dir string, err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fault.Permanent(fault.NoSpace, "%s is full; make room and try again", dir)
	}
	return err
}
