package transfer

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

// maxDownloads bounds how often a file is fetched whose bytes keep failing their checksum.
const maxDownloads = 3

// hashStep is how much one file hashes before it lets another have the core.
const hashStep = 4 << 20

var errUnranged = errors.New("the origin ignores ranges")

// download completes the partial file at path, checks and seals it, and returns
// its SHA-256. After a failure it leaves the file only if that can be resumed.
func (j *job) download(ctx context.Context, f source.File, path string, gauge func(bytes int64)) (sum string, err error) {
	// A small file with a checksum vouches for itself, which spares many files a journal each.
	vouches := f.Size <= min(bufferSize, j.rangeBytes) && len(j.req.checksums(f)) > 0
	p, err := openPartial(path, f.Size, j.rangeBytes, j.req.identified(f) && !vouches, gauge)
	if err != nil {
		return "", err
	}
	defer func() {
		if err == nil {
			return
		}
		p.close()
		// Another file's failure, which cancels ctx, says nothing against these bytes.
		refuted := ctx.Err() == nil && fault.Of(err).Kind == fault.KindPermanent
		if refuted || journaled(path) == 0 {
			discardPartial(path)
		}
	}()
	if vouches {
		p.assumeWhole()
	} else if err := p.resume(ctx); err != nil {
		return "", err
	}
	if p.filled > 0 && p.filled < f.Size {
		j.report.logf("resuming %s, which has %d of %d bytes", f.Path, p.filled, f.Size)
	}
	d := &download{job: j, file: f, partial: p}
	for downloads := 1; ; downloads++ {
		sums, err := d.fillAndHash(ctx)
		if err != nil {
			return "", err
		}
		got, want := sums.mismatch()
		if want == "" {
			return sums.sha256(), p.seal()
		}
		if downloads == maxDownloads {
			return "", fault.Permanent(fault.ChecksumMismatch,
				"%s has %s, but %s is expected, and %d downloads did not change that; correct the checksum or the file", j.req.nameOf(f), got, want, downloads)
		}
		j.report.logf("%s has %s, but %s is expected; fetching it again", f.Path, got, want)
		p.forget(0)
	}
}

// download is the transfer of one file.
type download struct {
	*job
	file    source.File
	partial *partial
}

func (d *download) fillAndHash(ctx context.Context) (sums, error) {
	sums := newSums(d.req.checksums(d.file), d.file.Size)
	// With no version or checksum, two answers could be halves of different
	// files. So it comes in one, which may start over, and is hashed afterwards.
	if !d.req.identified(d.file) || d.file.Size <= bufferSize {
		if err := d.stream(ctx); err != nil {
			return sums, err
		}
		return sums, d.hash(ctx, sums)
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return d.hash(ctx, sums) })
	g.Go(func() error {
		err := d.inRanges(ctx)
		if errors.Is(err, errUnranged) {
			d.report.logf("the origin of %s ignores ranges; reading it in one stream", d.file.Path)
			err = d.stream(ctx)
		}
		return err
	})
	return sums, g.Wait()
}

// hash follows the writes, reading them back while they are still in the page cache.
func (d *download) hash(ctx context.Context, sums sums) error {
	for at := int64(0); at < d.file.Size; {
		to := min(d.partial.gap(at), at+hashStep)
		if to == at {
			select {
			case <-d.partial.grown:
				continue
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		if err := d.cores.take(ctx); err != nil {
			return err
		}
		err := d.partial.copyTo(sums, at, to)
		d.cores.give()
		if err != nil {
			return err
		}
		d.report.pulse.Add(1)
		if whole := to / d.rangeBytes * d.rangeBytes; whole > at {
			// Filling pages that were just freed costs far less than filling new ones.
			disk.Uncache(d.partial.out, whole)
		}
		at = to
	}
	return nil
}

// inRanges reads what is missing, in order, on as many connections as it gets.
// A file asks for one at a time, so files take turns and are hashed side by side.
func (d *download) inRanges(ctx context.Context) error {
	g, groupCtx := errgroup.WithContext(ctx)
	// The first answer shows whether the origin serves ranges at all.
	ranged := make(chan struct{})
	confirm := sync.OnceFunc(func() { close(ranged) })
	for i := range d.partial.marks {
		from, to := d.partial.mark(i).end(), d.partial.limit(i)
		if from == to {
			continue
		}
		if d.connections.take(groupCtx) != nil {
			break
		}
		g.Go(func() error {
			defer d.connections.give()
			return d.fill(groupCtx, from, to, func(unranged bool) error {
				if unranged && to < d.file.Size {
					return errUnranged
				}
				confirm()
				return nil
			})
		})
		select {
		case <-ranged:
		case <-groupCtx.Done():
		}
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// stream reads all from the first missing byte on, over one connection.
func (d *download) stream(ctx context.Context) error {
	from := d.partial.gap(0)
	if from == d.file.Size {
		return nil
	}
	d.partial.forget(int(from/d.rangeBytes) + 1)
	if err := d.connections.take(ctx); err != nil {
		return err
	}
	defer d.connections.give()
	return d.fill(ctx, from, d.file.Size, nil)
}

// fill reads a span, retrying from where it broke. It keeps its connection while it waits, to ease the origin's load.
func (d *download) fill(ctx context.Context, from, to int64, answered func(unranged bool) error) error {
	w := &cursor{download: d, at: from, furthest: from, retries: retrier{report: d.report, pace: d.pace}}
	for w.at < to {
		if err := d.pace.await(ctx); err != nil {
			return err
		}
		err := read(ctx, d.src, d.req, span{d.file, w.at, to - w.at, answered}, d.idle, w)
		if err == nil {
			return nil
		}
		if err := w.retries.wait(ctx, err); err != nil {
			return err
		}
		if !d.req.identified(d.file) {
			d.partial.forget(0)
			w.at = 0
		}
	}
	return nil
}

// cursor writes a span into its partial file.
type cursor struct {
	*download
	at, furthest int64
	retries      retrier
}

func (c *cursor) Write(data []byte) (int, error) {
	c.report.pulse.Add(1)
	if err := c.partial.extend(c.at, data); err != nil {
		return 0, err
	}
	c.report.fetched.Add(int64(len(data)))
	if c.at += int64(len(data)); c.at > c.furthest {
		c.furthest = c.at
		c.retries.advanced()
	}
	return len(data), nil
}
