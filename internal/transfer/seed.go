package transfer

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/store/disk"
	"github.com/slipway-ml/slipway/pkg/events"
)

// Seed fetches what the store lacks, and publishes a read-only tree under the result's digest.
func (e Engine) Seed(ctx context.Context, st *store.Store, req Request) (Result, error) {
	j, err := e.start(req)
	if err != nil {
		return Result{}, err
	}
	release, err := st.Hold(ctx)
	if err != nil {
		return Result{}, j.classifyFull(st.Dir(), err)
	}
	defer release()
	s := &stocker{job: j, st: st}
	result, err := s.seed(ctx)
	if err != nil {
		s.distrust(err)
		return Result{}, j.classifyFull(st.Dir(), err)
	}
	return result, nil
}

// Known describes the tree with this digest, if the store has it unchanged. As
// for any request that gives a digest, it counts as verified by checksum.
func Known(st *store.Store, digest string) (Result, bool) {
	model, ok := st.Model(normal(digest))
	if !ok {
		return Result{}, false
	}
	return Result{Digest: normal(digest), Files: len(model.Files), Bytes: model.Bytes(), Verified: events.VerifiedChecksum}, true
}

// Stored returns the bytes of the listing that Seed would not fetch.
func Stored(st *store.Store, req Request) int64 {
	if st == nil {
		return 0
	}
	if digest, ok := recallModel(st, req); ok {
		if _, intact := st.Tree(digest); intact {
			return req.Listing.Bytes()
		}
	}
	var bytes int64
	for _, f := range req.Listing.Files {
		if _, ok := lookUp(st, req, f); ok {
			bytes += f.Size
		}
	}
	return bytes
}

// recall returns the SHA-256 that f is known to have. The request's SHA256 alone finds
// nothing: left over from an earlier URI, it would pass the old bytes off as the new.
func recall(st *store.Store, req Request, f source.File) (string, bool) {
	sum, ok := f.SHA256()
	if !ok && req.findable(f) {
		sum, ok = st.Recall(req.key(f))
	}
	return sum, ok && (req.SHA256 == "" || normal(req.SHA256) == "sha256:"+sum)
}

// lookUp finds a file that the store has unchanged.
func lookUp(st *store.Store, req Request, f source.File) (local, bool) {
	sum, ok := recall(st, req, f)
	if !ok {
		return local{}, false
	}
	path, ok := st.File(sum, f.Size)
	return newLocal(f, sum, path), ok
}

// stocker is a job that brings files into a store.
type stocker struct {
	*job
	st *store.Store

	mu sync.Mutex
	// unchecked holds the index entries that this job made on the word of a version alone.
	unchecked []store.Key
}

func (s *stocker) seed(ctx context.Context) (Result, error) {
	if s.req.packed() {
		return s.seedPacked(ctx)
	}
	files, err := s.stock(ctx)
	if err != nil {
		return Result{}, err
	}
	model := listingOf(files)
	result, err := s.conclude(model)
	if err == nil {
		_, err = s.st.Publish(model)
	}
	return result, err
}

// stock returns every file of the listing, as it lies in the store.
func (s *stocker) stock(ctx context.Context) ([]local, error) {
	stored, missing := map[string]local{}, int64(0)
	for _, f := range s.req.Listing.Files {
		if sum, ok := recall(s.st, s.req, f); ok {
			if path, ok := s.st.Recover(ctx, sum, f.Size); ok {
				stored[f.Path] = newLocal(f, sum, path)
				continue
			}
		}
		missing += max(f.Size-disk.Used(s.st.Partial(s.req.key(f))), 0)
	}
	if err := s.needSpace(s.st.Dir(), missing); err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	arrivals := make(chan arrival, batchFiles)
	var adding sync.WaitGroup
	adding.Go(func() { intake(s.st, arrivals, fail) })
	files, err := s.gather(ctx, func(ctx context.Context, f source.File) (local, error) {
		gauge := s.report.gauge()
		found, ok := stored[f.Path]
		if !ok {
			return s.get(ctx, f, gauge, arrivals)
		}
		gauge(f.Size)
		return found, nil
	})
	close(arrivals)
	adding.Wait()
	return files, cmp.Or(err, context.Cause(ctx))
}

// get returns where f will be in the store, once arrivals have been added.
func (s *stocker) get(ctx context.Context, f source.File, gauge func(int64), arrivals chan<- arrival) (local, error) {
	claim, err := s.claim(ctx, f, gauge)
	if err != nil {
		return local{}, err
	}
	if found, ok := lookUp(s.st, s.req, f); ok {
		claim.Release()
		gauge(f.Size)
		return found, nil
	}
	defer s.beat(claim)()
	sum, err := s.download(ctx, f, claim.Path, gauge)
	if err == nil {
		err = s.remember(f, sum) // First, so that no crash leaves a stored file that nothing leads to.
	}
	if err != nil {
		claim.Release()
		return local{}, err
	}
	arrivals <- arrival{claim, store.Sealed{Path: claim.Path, Sum: sum, Size: f.Size}}
	return newLocal(f, sum, s.st.FilePath(sum)), nil
}

// beat shows those who wait for a claim that the job advances, even while this file waits for a connection.
func (s *stocker) beat(claim *store.Claim) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		ticks := time.Tick(min(s.idle/4, time.Second))
		for seen := int64(0); ; {
			select {
			case <-stopped:
				return
			case <-ticks:
			}
			if pulse := s.report.pulse.Load(); pulse != seen {
				seen = pulse
				claim.Beat()
			}
		}
	}()
	return func() { close(stopped) }
}

// claim waits for any other transfer of f, and shows that one's progress meanwhile.
func (s *stocker) claim(ctx context.Context, f source.File, gauge func(int64)) (*store.Claim, error) {
	if !s.req.identified(f) {
		return s.st.Scratch()
	}
	key := s.req.key(f)
	announce := sync.OnceFunc(func() { s.report.logf("waiting for another transfer of %s", f.Path) })
	return s.st.Claim(ctx, key, s.idle, func() bool {
		announce()
		if bytes := journaled(s.st.Partial(key)); bytes > 0 {
			gauge(min(bytes, f.Size))
		}
		_, arrived := lookUp(s.st, s.req, f)
		return !arrived
	})
}

func (s *stocker) remember(f source.File, sum string) error {
	if _, byContent := f.SHA256(); byContent || !s.req.findable(f) {
		return nil
	}
	if len(s.req.checksums(f)) == 0 {
		s.mu.Lock()
		s.unchecked = append(s.unchecked, s.req.key(f))
		s.mu.Unlock()
	}
	return s.st.Remember(s.req.key(f), sum)
}

// distrust has the next run fetch again what may have been damaged on its way here.
func (s *stocker) distrust(err error) {
	if reason := fault.Of(err).Reason; reason == fault.ChecksumMismatch || reason == fault.InvalidArchive {
		for _, key := range s.unchecked {
			_ = s.st.Forget(key) // The failure at hand is the one to report.
		}
	}
}
