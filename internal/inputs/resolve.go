package inputs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/hub"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Resolve pins a model's files as they are at uri now, filtered and laid out as it asks.
func Resolve(ctx context.Context, src source.Source, m spec.Model, uri string) (transfer.Request, error) {
	listing, err := src.Resolve(ctx, uri)
	if err != nil {
		return transfer.Request{}, err
	}
	if listing, err = listing.Filter(m.Include, m.Exclude); err != nil {
		return transfer.Request{}, fmt.Errorf("%s: %w", source.Redact(uri), err)
	}
	switch m.Layout {
	case spec.LayoutHubCache:
		listing, err = hub.CacheLayout(uri, listing)
	case spec.LayoutHubCacheEntry:
		listing, err = hub.CacheEntryLayout(uri, listing)
	}
	return Transfer(m, uri, listing), err
}

// Transfer says how a model's pinned files are to be fetched and checked.
func Transfer(m spec.Model, uri string, listing source.Listing) transfer.Request {
	return transfer.Request{URI: uri, Listing: listing, SHA256: m.SHA256, Digest: m.Digest, Unpack: m.Unpack}
}

// Pin is how a revision refers to a listing.
func Pin(uri string, listing source.Listing) revision.Files {
	against := map[string]bool{}
	for _, f := range listing.Files {
		algorithm, _, _ := strings.Cut(f.Checksum, ":")
		if name, _, inParts := strings.Cut(algorithm, "-"); inParts {
			algorithm = name + " of parts"
		} else if algorithm == "" {
			algorithm = "size"
		}
		against[algorithm] = true
	}
	return revision.Files{
		URI: uri, Listing: listing.Digest(), Count: len(listing.Files), Bytes: listing.Bytes(),
		Commit: listing.Commit, Against: strings.Join(slices.Sorted(maps.Keys(against)), ", "),
	}
}

// Describe puts a count of files and bytes into words.
func Describe(files int, bytes int64) string {
	return english.Plural(files, "file", "") + ", " + humanize.IBytes(uint64(bytes))
}
