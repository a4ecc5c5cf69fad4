package transfer

import (
	"context"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/store"
)

// seedPacked publishes what an archive or layers hold. The index leads to the
// tree from their pins, so Collect may take the packed files themselves, and
// from their content, so the same bytes at another URI are not unpacked again.
func (s *stocker) seedPacked(ctx context.Context) (Result, error) {
	if digest, ok := recallModel(s.st, s.req); ok {
		if model, ok := s.st.Restore(ctx, digest); ok {
			s.report.gauge()(s.report.total)
			return s.conclude(model)
		}
	}
	files, err := s.stock(ctx)
	if err != nil {
		return Result{}, err
	}
	byContent := Request{Listing: s.req.Listing, Unpack: s.req.Unpack}
	byContent.Listing.Files = slices.Clone(s.req.Listing.Files)
	for i, f := range files {
		byContent.Listing.Files[i].Checksum = f.Checksum
	}
	var result Result
	digest, _ := recallModel(s.st, byContent)
	if model, ok := s.st.Restore(ctx, digest); ok {
		result, err = s.conclude(model)
	} else {
		result, err = s.publishContents(ctx, files)
	}
	for _, req := range []Request{byContent, s.req} {
		if key, ok := req.modelKey(); ok && err == nil {
			err = s.st.Remember(key, strings.TrimPrefix(result.Digest, "sha256:"))
		}
	}
	return result, err
}

// recallModel returns the digest that a packed request yielded before.
func recallModel(st *store.Store, req Request) (digest string, ok bool) {
	if !req.packed() {
		return "", false
	}
	key, ok := req.modelKey()
	if !ok {
		return "", false
	}
	sum, ok := st.Recall(key)
	return "sha256:" + sum, ok
}

func (s *stocker) publishContents(ctx context.Context, packed []local) (Result, error) {
	scratch, err := s.st.Scratch()
	if err != nil {
		return Result{}, err
	}
	defer scratch.Release()
	files, err := s.extract(ctx, packed, scratch.Path)
	if err != nil {
		return Result{}, err
	}
	model := listingOf(files)
	result, err := s.conclude(model)
	if err != nil {
		return Result{}, err
	}
	var sealed []store.Sealed
	for _, f := range files {
		// A plain file beside layers is in the store already.
		if sum, _ := f.SHA256(); strings.HasPrefix(f.At, scratch.Path) {
			sealed = append(sealed, store.Sealed{Path: f.At, Sum: sum, Size: f.Size})
		}
	}
	if err := s.st.AddAll(sealed); err != nil {
		return Result{}, err
	}
	_, err = s.st.Publish(model)
	return result, err
}
