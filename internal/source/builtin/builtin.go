// Package builtin assembles the sources that Slipway ships with.
package builtin

import (
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/file"
	"github.com/slipway-ml/slipway/internal/source/uploaded"
	"github.com/slipway-ml/slipway/internal/source/web"
)

// Options says what the sources may reach.
type Options struct {
	// Guard is nil to admit public addresses only.
	Guard     *netguard.Guard
	FileRoots []string
	MaxFiles  int
	// Artifacts is nil where there is no upload://.
	Artifacts *registry.Artifacts
}

// New returns the sources by scheme.
func New(o Options) source.Set {
	if o.Guard == nil {
		o.Guard = &netguard.Guard{}
	}
	http := web.New(o.Guard.Transport())
	set := source.Set{"file": file.New(o.FileRoots, o.MaxFiles), "http": http, "https": http}
	if o.Artifacts != nil {
		set["upload"] = uploaded.New(o.Artifacts)
	}
	return set
}
