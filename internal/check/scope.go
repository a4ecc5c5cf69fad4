package check

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/scope"
)

// tenants lists the namespaces to look into: the one that is asked about, else those of the scope, which may list none.
func (s *site) tenants() []string {
	if s.namespace != "" {
		return []string{s.namespace}
	}
	return slices.Clone(s.Scope.Namespaces)
}

func leasesHeld(ctx context.Context, s *site) finding {
	if len(s.Scope.Namespaces) == 0 {
		return s.leftToOthers(ctx)
	}
	var findings []finding
	for _, namespace := range s.Scope.Namespaces {
		findings = append(findings, s.lease(ctx, namespace))
	}
	if f := worst(findings...); f.result != api.CheckOK {
		return f
	}
	return ok("this installation holds the Lease in %s", strings.Join(s.Scope.Namespaces, ", "))
}

func (s *site) lease(ctx context.Context, namespace string) finding {
	what := "the Lease " + namespace + "/" + scope.LeaseName
	const why = "check that the namespace exists and that the processes may write Leases there; their logs say why they cannot"
	lease, err := s.cluster.LeasesIn(namespace).Get(ctx, scope.LeaseName)
	if err != nil {
		return unread(what, err)
	} else if lease == nil {
		return failed("%s does not exist, so no work is done there", what).fix(why)
	}
	if holder := *cmp.Or(lease.Spec.HolderIdentity, new("")); holder != s.Installation() {
		return failed("the installation %q holds %s, so no work is done there", holder, what).fix("take the namespace out of one installation's scope.namespaces")
	}
	if age := time.Since(cmp.Or(lease.Spec.RenewTime, &metav1.MicroTime{}).Time); age > s.Scope.LeaseDuration {
		return failed("%s has not been renewed within scope.leaseDuration, so no work is done there", what).fix(why)
	}
	return ok("%s is held", what)
}

// leftToOthers is for an installation that serves the whole cluster.
func (s *site) leftToOthers(ctx context.Context) finding {
	list, err := s.cluster.Client.Dynamic.Resource(cluster.Leases).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + scope.LeaseName})
	var leases *coordinationv1.LeaseList
	if err == nil {
		leases, err = cluster.Decode[coordinationv1.LeaseList](list)
	}
	if err != nil {
		return unread("the Leases", err)
	}
	var taken []string
	for _, lease := range leases.Items {
		if lease.Namespace == s.namespace {
			return failed("the installation %q holds the Lease in %s, so this one keeps out", *cmp.Or(lease.Spec.HolderIdentity, new("")), s.namespace).
				fix("use that installation, or take the namespace out of its scope.namespaces")
		}
		taken = append(taken, lease.Namespace)
	}
	if len(taken) > 0 {
		return ok("this installation serves the whole cluster but for what others hold: %s", strings.Join(taken, ", "))
	}
	return ok("this installation serves the whole cluster")
}
