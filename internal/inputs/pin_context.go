package inputs

import (
	"context"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/yatai"
	"github.com/slipway-ml/slipway/internal/upload"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// contextName stands where a model's name would. No model can have it.
const contextName = "build.context"

// ContextURI is where a build's context is, or "" if it has none.
func ContextURI(b spec.Build) string {
	if b.Context == "" && b.Bento != "" {
		return yatai.BentoURI(b.Bento)
	}
	return b.Context
}

// Upload returns the files of an upload:// URI.
func (in *Inputs) Upload(ctx context.Context, namespace, uri string) (snapshot.Tree, error) {
	sources := in.Sources(namespace, source.Credentials{})
	listing, err := sources.Resolve(ctx, uri)
	return snapshot.OfUpload(listing, sources), err
}

// PinnedContext is a context that is no upload, as its origin has it now.
type PinnedContext struct {
	snapshot.Version
	// Fetch copies it to this disk.
	Fetch func(context.Context) (*upload.Bundle, error)
}

// PinContext finds the credentials of a revision's context, and pins it with no download.
func (in *Inputs) PinContext(ctx context.Context, rev *revision.Revision, o PinOptions) (PinnedContext, error) {
	s := rev.Document.Spec
	uri := ContextURI(*s.Build)
	access, err := in.Access(ctx, rev.Ref.Namespace, s.ServiceAccountName, s.Build.ContextSecret, uri)
	if err != nil {
		return PinnedContext{}, err
	}
	if !access.Identity {
		pinned, err := in.pinContextAt(ctx, rev, uri, access, o)
		if !in.mayHaveIdentity(err, s.ServiceAccountName, uri, access) {
			return pinned, err
		}
		access.Identity = true
	}
	listing, err := in.pinByJob(ctx, rev, spec.Model{Name: contextName}, uri, access, o)
	pinned := PinnedContext{Fetch: func(ctx context.Context) (*upload.Bundle, error) {
		relayed, err := in.Relay(ctx, rev, contextName, uri, access, Pin(uri, listing), o.Output)
		if err != nil {
			return nil, err
		}
		copied, err := in.pinContextAt(ctx, rev, relayed, revision.Access{}, o)
		if err != nil {
			return nil, err
		}
		return copied.Fetch(ctx)
	}}
	if listing.Exact() {
		pinned.ID = listing.Digest()
	}
	return pinned, err
}

func (in *Inputs) pinContextAt(ctx context.Context, rev *revision.Revision, uri string, access revision.Access, o PinOptions) (PinnedContext, error) {
	origin, err := in.Context(ctx, rev.Ref.Namespace, uri, access)
	if err != nil {
		return PinnedContext{}, err
	}
	origin = origin.For(rev.Document.Spec.Build)
	origin.Log, origin.Progress = o.Output.Note, o.Output.Progress
	version, err := origin.Pin(ctx, uri)
	return PinnedContext{version, func(ctx context.Context) (*upload.Bundle, error) { return origin.Fetch(ctx, uri, version) }}, err
}

// mayHaveIdentity reports whether a Job might read what was refused to this process. EKS Pod
// Identity and GKE's direct grants leave no mark on the ServiceAccount, so a refusal is the only sign of them.
func (in *Inputs) mayHaveIdentity(refusal error, account, uri string, access revision.Access) bool {
	return refusal != nil && fault.Of(refusal).Reason == fault.SourceDenied &&
		in.Cluster != nil && account != "" && len(access.Secrets) == 0 && identityAnnotation(uri) != ""
}

func (in *Inputs) pinByJob(ctx context.Context, rev *revision.Revision, m spec.Model, uri string, access revision.Access, o PinOptions) (source.Listing, error) {
	if o.Nonce == "" {
		return source.Listing{}, ErrNeedsJob
	}
	if err := in.Registry.Prepare(ctx, in.Registry.Artifacts(rev.Ref.Namespace).Repository()); err != nil {
		return source.Listing{}, err
	}
	digest, err := in.Jobs.Pin(ctx, rev.WithAccess(m.Name, access), m, uri, o.Nonce, o.Output)
	if err != nil {
		return source.Listing{}, err
	}
	return in.Registry.Artifacts(rev.Ref.Namespace).Listing(ctx, digest)
}
