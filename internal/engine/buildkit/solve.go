// Package buildkit builds with BuildKit's client, against a daemon that many share or one in a Job's own pod.
package buildkit

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"

	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/secrets/secretsprovider"
	"github.com/tonistiigi/fsutil"

	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Solve builds and pushes, and returns the image's digest. It asks for a repository's tokens through its transport.
func (c *Conn) Solve(ctx context.Context, run steps.Run, transport func(steps.Repository) http.RoundTripper) (digest string, err error) {
	options := solveOptions(run.Recipe)
	options.SourcePolicy = sourcePolicy(run)
	for name, dir := range map[string]string{"context": run.Dir.Context(), "dockerfile": filepath.Dir(run.Dir.Dockerfile())} {
		if options.LocalMounts[name], err = fsutil.NewFS(dir); err != nil {
			return "", fmt.Errorf("reading the build's files: %w", err)
		}
	}
	logins := newLogins(run, transport)
	options.Session = []session.Attachable{logins, secretsprovider.FromMap(run.Secrets)}

	log, statuses := newLog(steps.NewMask(run.Secrets), run.Out), make(chan *client.SolveStatus)
	var reader sync.WaitGroup
	reader.Go(func() {
		for status := range statuses {
			log.add(status)
		}
	})
	result, err := c.client.Solve(ctx, nil, options, statuses)
	reader.Wait()
	log.flush()
	if err != nil {
		return "", c.classify(ctx, run.Recipe, log, err)
	}
	return result.ExporterResponse[exptypes.ExporterImageDigestKey], nil
}

// solveOptions asks for no entitlement and no attestation.
func solveOptions(r steps.Recipe) client.SolveOpt {
	o := client.SolveOpt{
		Frontend: "dockerfile.v0", FrontendAttrs: frontendAttrs(r), LocalMounts: map[string]fsutil.FS{},
		// The daemon takes a file with the size and time of one that it has under this key for the same file.
		SharedKey: r.Destination + ":" + r.Tag,
	}
	image := map[string]string{
		"name": r.Destination + ":" + r.Tag, "push": "true", "oci-mediatypes": "true",
		"registry.insecure": strconv.FormatBool(r.IsPlain(r.Destination)),
	}
	if r.Compression == spec.CompressionEstargz {
		// Unforced, a step from the cache would keep the compression that it was first pushed with.
		image["compression"], image["force-compression"] = "estargz", "true"
	}
	o.Exports = []client.ExportEntry{{Type: client.ExporterImage, Attrs: image}}
	if r.Cache == "" {
		return o
	}
	cache := map[string]string{"ref": r.Cache + ":buildkit-" + r.Service, "registry.insecure": strconv.FormatBool(r.IsPlain(r.Cache))}
	if !r.Fresh {
		o.CacheImports = []client.CacheOptionsEntry{{Type: "registry", Attrs: maps.Clone(cache)}}
	}
	maps.Copy(cache, map[string]string{"mode": "max", "ignore-error": "true", "image-manifest": "true", "oci-mediatypes": "true"})
	o.CacheExports = []client.CacheOptionsEntry{{Type: "registry", Attrs: cache}}
	return o
}

// ownArgs are the build arguments that would change the frontend, the sandbox or what is pushed.
var ownArgs = regexp.MustCompile(`^BUILDKIT_(SYNTAX|CACHE_MOUNT_NS|SANDBOX_HOSTNAME|MULTI_PLATFORM|ATTEST_.*)$`)

func frontendAttrs(r steps.Recipe) map[string]string {
	attrs := map[string]string{
		"filename": "Dockerfile", "platform": r.Platform, "target": r.Target, "build-arg:BUILDKIT_CACHE_MOUNT_NS": r.Namespace,
		// A step's cache key covers its host name but not its secrets. Without this, a namespace
		// could get from a shared daemon what another fetched with a secret, by writing the same step.
		"hostname": r.Namespace,
	}
	for name, value := range r.Args {
		if !ownArgs.MatchString(name) {
			attrs["build-arg:"+name] = value
		}
	}
	for name, value := range r.Labels {
		attrs["label:"+name] = value
	}
	if r.Fresh {
		attrs["no-cache"] = ""
	}
	return attrs
}
