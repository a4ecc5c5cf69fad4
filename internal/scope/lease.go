package scope

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
)

// LeaseName names the Lease that a confined installation holds in each of its namespaces.
const LeaseName = "slipway-scope"

type lease = coordinationv1.Lease

// leases is the cluster's Leases of that name. A write is a conflict unless the lease is as it was read.
type leases interface {
	// get returns nil if the namespace has none.
	get(ctx context.Context, namespace string) (*lease, error)
	// put creates one that has no resourceVersion, and updates any other.
	put(ctx context.Context, l *lease) (*lease, error)
	delete(ctx context.Context, l *lease) error
	list(ctx context.Context) (all []lease, version string, err error)
	// await returns once one has been made or deleted since that version.
	await(ctx context.Context, version string) error
}

func holderOf(l *lease) string { return *cmp.Or(l.Spec.HolderIdentity, new("")) }

// heldBy quotes and cuts the name, which whoever can write the lease has chosen.
func heldBy(l *lease) string {
	return fmt.Sprintf("the installation %.253q holds the Lease %s/%s", holderOf(l), l.Namespace, LeaseName)
}

// sighting is what is known of another installation's lease. The times in it are another machine's, and are not read.
type sighting struct {
	version string
	lapses  time.Time
	// remarked means that its duration has been warned of.
	remarked bool
	// stuck is why it is still there, although it has lapsed.
	stuck error
}

// see notes a lease that has just been read, and reports whether it has gone unchanged for its whole duration.
func (s *sighting) see(l *lease, fallback time.Duration, log zerolog.Logger) (lapsed bool) {
	if l.ResourceVersion == s.version {
		return !time.Now().Before(s.lapses)
	}
	duration := time.Duration(*cmp.Or(l.Spec.LeaseDurationSeconds, new(int32))) * time.Second
	if duration <= 0 {
		duration = fallback
	}
	if duration > config.MaxLeaseDuration && !s.remarked {
		s.remarked = true
		log.Warn().Str("namespace", l.Namespace).Msgf("%s for %s, which is more than any installation asks; it counts for %s", heldBy(l), duration, config.MaxLeaseDuration)
	}
	s.version, s.stuck = l.ResourceVersion, nil
	// While an upgrade shortens the duration, processes that rely on the longer one still run.
	if lapses := time.Now().Add(min(duration, config.MaxLeaseDuration)); lapses.After(s.lapses) {
		s.lapses = lapses
	}
	return false
}

type clusterLeases struct{ *cluster.Cluster }

func (c clusterLeases) get(ctx context.Context, namespace string) (*lease, error) {
	return c.LeasesIn(namespace).Get(ctx, LeaseName)
}

func (c clusterLeases) put(ctx context.Context, l *lease) (*lease, error) {
	if l.ResourceVersion == "" {
		return c.LeasesIn(l.Namespace).Create(ctx, l)
	}
	return c.LeasesIn(l.Namespace).Update(ctx, l)
}

func (c clusterLeases) delete(ctx context.Context, l *lease) error {
	return c.LeasesIn(l.Namespace).Delete(ctx, LeaseName, cluster.Unchanged(l))
}

const named = "metadata.name=" + LeaseName

func (c clusterLeases) list(ctx context.Context) ([]lease, string, error) {
	found, err := c.Client.Dynamic.Resource(cluster.Leases).List(ctx, metav1.ListOptions{FieldSelector: named})
	if err != nil {
		return nil, "", err
	}
	all, err := cluster.Decode[coordinationv1.LeaseList](found)
	if err != nil {
		return nil, "", err
	}
	return all.Items, found.GetResourceVersion(), nil
}

func (c clusterLeases) await(ctx context.Context, version string) error {
	changes, err := c.Client.Dynamic.Resource(cluster.Leases).Watch(ctx, metav1.ListOptions{FieldSelector: named, ResourceVersion: version})
	if err != nil {
		return err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if change.Type == watch.Error {
			return apierrors.FromObject(change.Object)
		}
		if change.Type != watch.Modified {
			break
		}
	}
	return nil
}
