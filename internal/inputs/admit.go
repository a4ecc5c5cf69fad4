package inputs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source/azure"
)

var errAdmitted = errors.New("the host is allowed")

// AdmitOrigin holds a URI to today's policy without asking its origin. It is for
// what this process does not read: a pin that is kept, and what only pods fetch.
func (in *Inputs) AdmitOrigin(ctx context.Context, rev *revision.Revision, uri, secret string) error {
	scheme, rest, _ := strings.Cut(uri, "://")
	scheme = strings.ToLower(scheme)
	unread := rev.Defaults.Initializers[scheme] != ""
	switch {
	case scheme == "oci":
		return in.Registry.Admit(rev.Ref.Namespace, rest)
	case len(in.cfg.Policy.SourceHosts) == 0, uri == "", scheme == "upload", scheme == "file", scheme == "pvc":
		return nil
	case unread, snapshot.IsGit(uri), (scheme == "http" || scheme == "https") && !azure.Takes(uri):
		u, err := url.Parse(strings.TrimPrefix(scheme, "git+") + "://" + rest)
		if err != nil {
			u = &url.URL{}
		}
		return in.cfg.Policy.SourceHosts.Admit(u)
	}
	access, err := in.Access(ctx, rev.Ref.Namespace, rev.Document.Spec.ServiceAccountName, secret, uri)
	if err == nil {
		err = in.admitFirstRequest(ctx, rev.Ref.Namespace, uri, access)
	}
	if err != nil && fault.Of(err).Reason != fault.Forbidden {
		return fmt.Errorf("its host cannot be held to policy.sourceHosts: %w", err)
	}
	return err
}

// admitFirstRequest is for a host that credentials decide, in ways that only
// the source knows. So the source is set going, and stopped before it connects.
func (in *Inputs) admitFirstRequest(ctx context.Context, namespace, uri string, access revision.Access) error {
	probeCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	probe := *in
	probe.origins = netguard.Only(in.transport, func(u *url.URL) error {
		stop(cmp.Or(in.cfg.Policy.SourceHosts.Admit(u), errAdmitted))
		return context.Cause(probeCtx)
	})
	src, err := probe.Origin(ctx, namespace, uri, access)
	if err == nil {
		_, err = src.Resolve(probeCtx, uri)
	}
	verdict := context.Cause(probeCtx)
	if errors.Is(verdict, errAdmitted) {
		return nil
	}
	return cmp.Or(verdict, err)
}
