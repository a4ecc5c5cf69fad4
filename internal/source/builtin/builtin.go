// Package builtin assembles the sources that Slipway ships with.
package builtin

import (
	"cmp"
	"net/http"

	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/azure"
	"github.com/slipway-ml/slipway/internal/source/file"
	"github.com/slipway-ml/slipway/internal/source/gcs"
	"github.com/slipway-ml/slipway/internal/source/hub"
	"github.com/slipway-ml/slipway/internal/source/oci"
	"github.com/slipway-ml/slipway/internal/source/s3"
	"github.com/slipway-ml/slipway/internal/source/uploaded"
	"github.com/slipway-ml/slipway/internal/source/web"
	"github.com/slipway-ml/slipway/internal/source/yatai"
)

// Options says what the sources may reach, and as whom.
type Options struct {
	// Transport is a netguard's, and is shared so that connections are.
	Transport *http.Transport
	// Registries takes its place for oci://, if it is set.
	Registries  *http.Transport
	Credentials source.Credentials
	FileRoots   []string
	MaxFiles    int
	// Artifacts is nil where there is no upload://.
	Artifacts *registry.Artifacts
	// Registry is the platform's, as Namespace may read it. It is nil where there is no platform.
	Registry  *registry.Client
	Namespace string
}

// New returns the sources by scheme. It does no I/O.
func New(o Options) source.Set {
	http := azure.Over(web.New(o.Transport, o.Credentials), o.Transport, o.Credentials, o.MaxFiles)
	set := source.Set{
		"file":  file.New(o.FileRoots, o.MaxFiles),
		"http":  http,
		"https": http,
		"s3":    s3.New(o.Transport, o.Credentials, o.MaxFiles),
		"gs":    gcs.New(o.Transport, o.Credentials, o.MaxFiles),
		"hf":    hub.New(o.Transport, o.Credentials, o.MaxFiles),
		"oci":   oci.New(cmp.Or(o.Registries, o.Transport), o.Credentials, o.Registry, o.Namespace),
		"yatai": yatai.New(o.Transport, o.Credentials),
	}
	if o.Artifacts != nil {
		set["upload"] = uploaded.New(o.Artifacts)
	}
	return set
}
