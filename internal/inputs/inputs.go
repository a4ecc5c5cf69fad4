// Package inputs reads what requests name, as far as the operator's settings allow.
package inputs

import (
	"context"
	"fmt"
	"maps"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/builtin"
	"github.com/slipway-ml/slipway/internal/source/uploaded"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Inputs is a process's access to registries and origins.
type Inputs struct {
	Registry *registry.Client
	shared   source.Set
}

// New makes no connection.
func New(cfg config.Config) (*Inputs, error) {
	guard, err := netguard.New(cfg.Sources.AllowAddresses)
	if err != nil {
		return nil, err
	}
	client, err := registry.New(cfg.Registry, guard)
	if err != nil {
		return nil, err
	}
	shared := builtin.New(builtin.Options{Transport: guard.Transport(), FileRoots: cfg.Sources.FileRoots, MaxFiles: cfg.Limits.ModelFiles})
	return &Inputs{Registry: client, shared: shared}, nil
}

// Sources returns the sources of one namespace, which sees only its own uploads.
func (in *Inputs) Sources(namespace string) source.Set {
	set := maps.Clone(in.shared)
	set["upload"] = uploaded.New(in.Registry.Artifacts(namespace))
	return set
}

// Resolve pins a model's files as they are at uri now.
func Resolve(ctx context.Context, src source.Source, m spec.Model, uri string) (transfer.Request, error) {
	listing, err := src.Resolve(ctx, uri)
	if err == nil {
		listing, err = listing.Filter(m.Include, m.Exclude)
		if err != nil {
			err = fmt.Errorf("%s: %w", source.Redact(uri), err)
		}
	}
	return Transfer(m, uri, listing), err
}

// Transfer says how a model's pinned files are to be fetched and checked.
func Transfer(m spec.Model, uri string, listing source.Listing) transfer.Request {
	return transfer.Request{URI: uri, Listing: listing, SHA256: m.SHA256, Digest: m.Digest, Unpack: m.Unpack}
}

// Pin is how a revision refers to a listing.
func Pin(uri string, listing source.Listing) revision.Files {
	return revision.Files{URI: uri, Listing: listing.Digest(), Count: len(listing.Files), Bytes: listing.Bytes()}
}

// Describe puts a count of files and bytes into words.
func Describe(files int, bytes int64) string {
	return english.Plural(files, "file", "") + ", " + humanize.IBytes(uint64(bytes))
}
