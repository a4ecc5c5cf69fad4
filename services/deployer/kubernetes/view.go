package kubernetes

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

// conflictTries is generous because controllers write an object's status in bursts.
const conflictTries = 10

type objectKey struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

func keyOf(object *kube.Object) objectKey {
	return objectKey{object.Resource, object.GetNamespace(), object.GetName()}
}

// optional lists the resources of routes, extras and groups that a cluster may lack.
func optional() (resources []schema.GroupVersionResource) {
	for _, r := range slices.Concat(route.Resources(), extraResources(), cluster.GroupResources()) {
		if r != cluster.ConfigMaps && !slices.Contains(cluster.Written(), r) && !slices.Contains(resources, r) {
			resources = append(resources, r)
		}
	}
	return resources
}

// ofRoute reports whether only a route has objects of the resource. No other kind lies outside its service's namespace.
func ofRoute(resource schema.GroupVersionResource) bool {
	return slices.Contains(route.Resources(), resource)
}

// view is one look at a service's objects. Each is read from the API server once, and written only if it is still as read.
type view struct {
	t     *Target
	ref   events.Ref
	order revision.Order
	// gateways are the namespaces of the shared gateways, as set and as recorded.
	gateways []string
	// live holds nil for what is known to be absent.
	live map[objectKey]*kube.Object
	// wanted holds what was applied, and written what that changed.
	wanted, written map[objectKey]bool
}

// guarded reads the service's objects and acts on them, unless one bears a newer order. After a conflict, all starts again.
//
// The watches say which objects to read, which spares a list of each resource. One that they have yet to see brings another Sync.
func guarded[T any](ctx context.Context, t *Target, ref events.Ref, order revision.Order, gateways []string,
	act func(context.Context, *view) (T, error),
) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()
	var none T
	gateways = union(gateways, t.gateways)
	for try := 1; ; try++ {
		v := &view{
			t: t, ref: ref, order: order, gateways: gateways,
			live: map[objectKey]*kube.Object{}, wanted: map[objectKey]bool{}, written: map[objectKey]bool{},
		}
		name := cluster.ObjectName(ref)
		for _, key := range append(t.sightings.of(ref), v.key(cluster.Deployments, name), v.key(cluster.Services, name)) {
			if !v.counts(key.resource, key.namespace) {
				continue
			}
			if _, err := v.get(ctx, key); err != nil && !v.outsider(key, err) {
				return none, err
			}
		}
		result, err := act(ctx, v)
		if !apierrors.IsConflict(err) || try == conflictTries {
			return result, err
		}
	}
}

// outsider reports whether the error is only the stamp of an object in another namespace. Anyone there could have written that, so it holds nothing else up.
func (v *view) outsider(key objectKey, err error) bool {
	return key.namespace != v.ref.Namespace && fault.Of(err).Reason == fault.Superseded
}

func (v *view) key(resource schema.GroupVersionResource, name string) objectKey {
	return objectKey{resource, v.ref.Namespace, name}
}

// get returns the object that has the name, whoever made it, or nil.
func (v *view) get(ctx context.Context, key objectKey) (*kube.Object, error) {
	if object, read := v.live[key]; read {
		return object, nil
	}
	object, err := v.t.cluster.Client.Get(ctx, key.resource, key.namespace, key.name)
	if err != nil {
		return nil, cluster.Unavailable(err)
	}
	return object, v.admit(key, object)
}

// own is like get for the service's namespace, and takes another's object for none.
func (v *view) own(ctx context.Context, resource schema.GroupVersionResource, name string) (*kube.Object, error) {
	object, err := v.get(ctx, v.key(resource, name))
	if err != nil || object == nil || !kube.Belongs(object, v.ref) {
		return nil, err
	}
	return object, nil
}

func (v *view) admit(key objectKey, object *kube.Object) error {
	if object != nil && kube.Belongs(object, v.ref) && !v.theirs(object) {
		if stamp := cluster.StampOf(object); v.order.Before(stamp.Order) {
			return fault.Transient(fault.Superseded, "%s was written for a later goal, at revision %d, and is left as it is",
				describe(object), stamp.Order.Newest)
		}
	}
	v.live[key] = object
	return nil
}

// search adds all that bears the service's labels, whether or not the watches have seen it.
func (v *view) search(ctx context.Context) error {
	for _, namespace := range slices.Concat([]string{v.ref.Namespace}, v.gateways) {
		if err := v.searchIn(ctx, namespace); err != nil {
			return err
		}
	}
	return nil
}

// searchUnwatched finds the route at a shared gateway that is no longer set, which a confined installation does not watch.
func (v *view) searchUnwatched(ctx context.Context) error {
	watched := v.t.watched(cluster.Ingresses)
	for _, namespace := range v.gateways {
		if !slices.Contains(watched, namespace) && !slices.Contains(watched, metav1.NamespaceAll) {
			// That the permissions there have gone too must not keep the service from moving on.
			if err := v.searchIn(ctx, namespace); err != nil && !apierrors.IsForbidden(err) {
				return err
			}
		}
	}
	return nil
}

func (v *view) searchIn(ctx context.Context, namespace string) error {
	for _, resource := range slices.Concat(optional(), cluster.Written()) {
		if !v.counts(resource, namespace) {
			continue
		}
		if err := v.list(ctx, resource, namespace); err != nil {
			return err
		}
	}
	return nil
}

// list reads all objects of a resource that bear the service's labels.
func (v *view) list(ctx context.Context, resource schema.GroupVersionResource, namespace string) error {
	found, err := v.t.cluster.Client.Dynamic.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: v.selector(namespace)})
	if (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) && !slices.Contains(cluster.Written(), resource) {
		return nil // then Slipway has made none
	}
	if err != nil {
		return cluster.Unavailable(err)
	}
	for i := range found.Items {
		object := &kube.Object{Resource: resource, Unstructured: &found.Items[i]}
		if err := v.admit(keyOf(object), object); err != nil && !v.outsider(keyOf(object), err) {
			return err
		}
	}
	return nil
}

func (v *view) selector(namespace string) string {
	if namespace == v.ref.Namespace {
		return metav1.FormatLabelSelector(podset.AllParts(v.ref))
	}
	return labels.FormatLabels(kube.LabelsIn(v.ref, namespace))
}

// derived reports whether a group's controller made the object, and copied its workload's labels to it.
func derived(object metav1.Object) bool {
	return object.GetLabels()[labelGroup] != "" && metav1.GetControllerOf(object) != nil
}

// counts reports whether the service can have such objects there. In any other namespace, its labels are a stranger's doing.
func (v *view) counts(resource schema.GroupVersionResource, namespace string) bool {
	return namespace == v.ref.Namespace || ofRoute(resource) && slices.Contains(v.gateways, namespace)
}

// owned returns what has been read of the service's objects, those that bring traffic first.
func (v *view) owned() []*kube.Object {
	var owned []*kube.Object
	for _, object := range v.live {
		if object != nil && kube.Belongs(object, v.ref) && !derived(object) {
			owned = append(owned, object)
		}
	}
	ranks := append(slices.Concat(route.Resources(), cluster.Written(), cluster.GroupResources(), extraResources()), cluster.ConfigMaps)
	slices.SortFunc(owned, func(a, b *kube.Object) int {
		return cmp.Or(slices.Index(ranks, a.Resource)-slices.Index(ranks, b.Resource), cmp.Compare(describe(a), describe(b)))
	})
	return owned
}

// terminating returns an object that is needed and is being deleted, if there is one.
func (v *view) terminating() *kube.Object {
	for _, object := range v.owned() {
		if v.wanted[keyOf(object)] && object.GetDeletionTimestamp() != nil {
			return object
		}
	}
	return nil
}
