package recipe

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"

	"github.com/slipway-ml/slipway/internal/bento"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Consulted returns the content of each file that planning reads, on either
// target. With those and the listing, a plan needs no upload.
func Consulted(ctx context.Context, b spec.Build, tree snapshot.Tree) [][]byte {
	read := map[string][]byte{}
	watched := snapshot.New(tree.Listing, func(ctx context.Context, file source.File) (io.ReadCloser, error) {
		data, err := tree.ReadFile(ctx, file.Path)
		read[file.Checksum] = data
		return io.NopCloser(bytes.NewReader(data)), err
	})
	// What is wrong with them is for the planner to say.
	if b.Bento != "" {
		if found, err := bento.Read(ctx, watched, b.Bento); err == nil {
			watched = found.Code
		}
	}
	for _, onHost := range []bool{false, true} {
		_, _ = Read(ctx, b, revision.Pins{Build: revision.Build{OnHost: onHost}}, watched)
	}
	return slices.SortedFunc(maps.Values(read), bytes.Compare)
}

// Described is the tree of a listing of which only the [Consulted] files can be read.
func Described(listing source.Listing, consulted [][]byte) snapshot.Tree {
	return snapshot.New(listing, func(_ context.Context, file source.File) (io.ReadCloser, error) {
		i := slices.IndexFunc(consulted, func(data []byte) bool { return verify.Digest(data) == file.Checksum })
		if i < 0 {
			return nil, fault.Permanent(fault.InvalidRequest, "the plan request lacks the content of %s; use the same version of Slipway on both sides", file.Path)
		}
		return io.NopCloser(bytes.NewReader(consulted[i])), nil
	})
}
