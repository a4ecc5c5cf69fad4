package transfer

import (
	"context"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store"
)

// Seed fetches what the store lacks, and publishes a read-only tree under the result's digest.
func (e Engine) Seed(ctx context.Context, st *store.Store, req Request) (Result, error) {
	j, err := e.start(req)
	if err != nil {
		return Result{}, err
	}
	s := &stocker{job: j, st: st}
	result, err := s.seed(ctx)
	if err != nil {
		s.distrust(err)
		return Result{}, classifyFull(st.Dir(), err)
	}
	return result, nil
}

// Stored returns the bytes of the listing that Seed would not fetch.
func Stored(st *store.Store, req Request) int64 {
	var bytes int64
	for _, f := range req.Listing.Files {
		if _, ok := lookUp(st, req, f); ok {
			bytes += f.Size
		}
	}
	return bytes
}

// lookUp finds a file in the store. The request's SHA256 alone finds nothing:
// left over from an earlier URI, it would pass the old bytes off as the new.
func lookUp(st *store.Store, req Request, f source.File) (local, bool) {
	if st == nil || !req.identified(f) {
		return local{}, false
	}
	sum, ok := f.SHA256()
	if !ok {
		sum, ok = st.Recall(req.key(f))
	}
	if !ok || req.SHA256 != "" && normal(req.SHA256) != "sha256:"+sum {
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
	files, err := s.stock(ctx)
	if err != nil {
		return Result{}, err
	}
	if s.req.Unpack {
		return s.seedArchive(ctx, files[0])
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
	var missing int64
	for _, f := range s.req.Listing.Files {
		if _, ok := lookUp(s.st, s.req, f); !ok {
			missing += max(f.Size-sizeOf(s.st.Partial(s.req.key(f))), 0)
		}
	}
	if err := s.needSpace(s.st.Dir(), missing); err != nil {
		return nil, err
	}
	return s.gather(ctx, s.get)
}

func (s *stocker) get(ctx context.Context, f source.File) (local, error) {
	gauge := s.report.gauge()
	found, ok := lookUp(s.st, s.req, f)
	if ok {
		gauge(f.Size)
		return found, nil
	}
	claim, err := s.claim(ctx, f, gauge)
	if err != nil {
		return local{}, err
	}
	defer claim.Release()
	if found, ok = lookUp(s.st, s.req, f); ok {
		gauge(f.Size)
		return found, nil
	}
	sum, err := s.download(ctx, f, claim.Path, func(bytes int64) {
		claim.Beat()
		gauge(bytes)
	})
	if err != nil {
		return local{}, err
	}
	path, err := s.st.Add(claim.Path, sum, f.Size)
	if err != nil {
		return local{}, err
	}
	return newLocal(f, sum, path), s.remember(f, sum)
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
		if bytes := sizeOf(s.st.Partial(key)); bytes > 0 {
			gauge(min(bytes, f.Size))
		}
		_, arrived := lookUp(s.st, s.req, f)
		return !arrived
	})
}

func (s *stocker) remember(f source.File, sum string) error {
	if _, byContent := f.SHA256(); byContent || !s.req.identified(f) {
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

func (s *stocker) seedArchive(ctx context.Context, packed local) (Result, error) {
	if sum, ok := s.st.Recall(store.NewKey("archive", packed.Checksum)); ok {
		// The tree counts only if it has as many files and bytes as it was published with.
		digest := "sha256:" + sum
		files, bytes := s.measure(digest)
		if _, intact := s.st.Recall(shapeKey(digest, files, bytes)); intact {
			return s.result(digest, files, bytes)
		}
	}
	scratch, err := s.st.Scratch()
	if err != nil {
		return Result{}, err
	}
	defer scratch.Release()
	files, err := s.unpack(ctx, packed, scratch.Path)
	if err != nil {
		return Result{}, err
	}
	model := listingOf(files)
	result, err := s.conclude(model)
	if err != nil {
		return Result{}, err
	}
	for _, f := range files {
		sum, _ := f.SHA256()
		if _, err := s.st.Add(f.At, sum, f.Size); err != nil {
			return Result{}, err
		}
	}
	if _, err := s.st.Publish(model); err != nil {
		return Result{}, err
	}
	sum := strings.TrimPrefix(result.Digest, "sha256:")
	if err := s.st.Remember(shapeKey(result.Digest, result.Files, result.Bytes), sum); err != nil {
		return Result{}, err
	}
	return result, s.st.Remember(store.NewKey("archive", packed.Checksum), sum)
}

func shapeKey(digest string, files int, bytes int64) store.Key {
	return store.NewKey("shape", digest, strconv.Itoa(files), strconv.FormatInt(bytes, 10))
}

// measure counts what can be found of a tree.
func (s *stocker) measure(digest string) (files int, bytes int64) {
	dir, _ := s.st.Tree(digest)
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files++
			bytes += sizeOf(path)
		}
		return err
	})
	return files, bytes
}
