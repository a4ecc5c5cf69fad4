package route

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

// Lister returns the objects of a resource in all namespaces, and none if it is not served.
type Lister func(context.Context, schema.GroupVersionResource) ([]*kube.Object, error)

// CheckServed refuses a route whose API the cluster lacks.
func CheckServed(ctx context.Context, c Cluster, r revision.Route) error {
	k, err := kindOf(r)
	if err != nil || k.project == "" {
		return err
	}
	if served, err := c.Discover(ctx, k.resource); err != nil || served {
		return err
	}
	return fault.Permanent(fault.Unsupported, "the cluster does not serve %s (%s); install %s and replay, or choose another spec.route.kind",
		r.Kind, k.resource.GroupVersion(), k.project)
}

// CheckFree refuses a route that overlaps an object of another namespace, of whatever kind.
// A service that has the route already keeps it, so that a latecomer cannot block its rollouts.
func CheckFree(ctx context.Context, list Lister, r revision.Route, ref events.Ref) error {
	var refusal error
	for _, k := range kinds {
		objects, err := list(ctx, k.resource)
		if err != nil {
			return err
		}
		for _, object := range objects {
			claims, _ := k.claims(object) // one that cannot be read must not stop every other route
			owner, managed := kube.Owner(object)
			if !managed {
				owner = events.Ref{Namespace: object.GetNamespace()}
			}
			if owner == ref && slices.ContainsFunc(claims, func(c revision.Route) bool { return c.Host == r.Host && c.Path == r.Path }) {
				return nil
			}
			if owner.Namespace != ref.Namespace && object.GetDeletionTimestamp() == nil && slices.ContainsFunc(claims, r.Overlaps) {
				// Whose it is, is not this namespace's to know.
				refusal = fault.Permanent(fault.Forbidden, "another namespace holds %s%s with its own %s; choose another host, or a path that does not overlap it",
					r.Host, r.Path, object.GetKind())
			}
		}
	}
	return refusal
}

// claimsOf takes a regular expression to claim all below the plain text that it starts with.
func claimsOf(hosts []string, path string) (claims []revision.Route) {
	if strings.HasPrefix(path, "/.well-known/acme-challenge/") {
		return nil // an issuer's, while it proves the host
	}
	path = strings.NewReplacer("[.]", ".", `\.`, ".").Replace(strings.TrimPrefix(path, "^"))
	if i := strings.IndexAny(path, `([{*+?|$\`); i >= 0 {
		path = strings.TrimSuffix(path[:i], ".")
	}
	for _, host := range hosts {
		claims = append(claims, revision.Route{Host: host, Path: "/" + strings.Trim(path, "/")})
	}
	return claims
}
