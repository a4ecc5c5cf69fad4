package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/cluster"
)

const reviewsAtOnce = 8

func permitted(ctx context.Context, s *site) finding {
	if s.process == "" {
		return skipped("only a running process can tell what its account may do")
	}
	needed := Permissions(s.Config, s.process)
	lacks := make([]bool, len(needed))
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(reviewsAtOnce)
	for i, p := range needed {
		reviews.Go(func() (err error) {
			lacks[i], err = s.lacks(ctx, p)
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return failed("the cluster does not say what this account may do: %v", err).
			fix("check that the API server is up, that the network lets this process reach it, and the process's credentials")
	}
	var missing, forCheck []Permission
	for i, p := range needed {
		if lacks[i] && p.ForCheck {
			forCheck = append(forCheck, p)
		} else if lacks[i] {
			missing = append(missing, p)
		}
	}
	const grant = "grant that to the process's ServiceAccount, or upgrade the chart with these settings; docs/kubernetes.md lists the permissions"
	switch {
	case len(missing) > 0:
		return failed("the account may not %s", describe(missing)).fix(grant)
	case len(forCheck) > 0:
		return warning("the account may not %s, which only this command needs", describe(forCheck)).fix(grant)
	}
	return ok("the account has all that these settings need")
}

func (s *site) lacks(ctx context.Context, p Permission) (bool, error) {
	resource, subresource, _ := strings.Cut(p.Resource, "/")
	reviews := cluster.In[authorizationv1.SelfSubjectAccessReview](s.cluster, authorizationv1.SchemeGroupVersion.WithResource("selfsubjectaccessreviews"), "")
	review, err := reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: authorizationv1.SchemeGroupVersion.String(), Kind: "SelfSubjectAccessReview"},
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: p.Verb, Group: p.Group, Resource: resource, Subresource: subresource, Name: p.Name, Namespace: p.Namespace,
		}},
	})
	switch {
	case err != nil || review.Status.Allowed:
		return false, err
	case p.Version == "":
		return true, nil
	}
	return s.cluster.Serves(ctx, schema.GroupVersionResource{Group: p.Group, Version: p.Version, Resource: resource})
}

// describe gives each resource once, after its verbs.
func describe(permissions []Permission) string {
	var objects []string
	verbs := map[string][]string{}
	for _, p := range permissions {
		object := strings.TrimSpace(schema.GroupResource{Group: p.Group, Resource: p.Resource}.String() + " " + p.Name)
		if p.Namespace != "" {
			object += " in " + p.Namespace
		}
		if !slices.Contains(objects, object) {
			objects = append(objects, object)
		}
		verbs[object] = append(verbs[object], p.Verb)
	}
	for i, object := range objects {
		objects[i] = fmt.Sprintf("%s %s", strings.Join(verbs[object], ", "), object)
	}
	return strings.Join(objects, "; ")
}
