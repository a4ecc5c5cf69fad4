package route

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
)

// Getter reads an object, or nil if there is none.
type Getter interface {
	Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*kube.Object, error)
}

// Object picks the route's own object from those of a service, or nil.
func Object(r revision.Route, objects []*kube.Object) *kube.Object {
	if i := slices.IndexFunc(objects, func(o *kube.Object) bool { return o.Resource == kinds[r.Kind].resource }); i >= 0 {
		return objects[i]
	}
	return nil
}

// Pending says why the route's object is not in force and what to do. It is "" once it is, and where no status tells.
func Pending(r revision.Route, object *kube.Object) (string, error) {
	if pending := kinds[r.Kind].pending; pending != nil {
		return pending(r, object)
	}
	return "", nil
}

// Address is HOST:PORT of the gateway that has accepted the object, or "" if that cannot be told.
func Address(ctx context.Context, c Getter, r revision.Route, object *kube.Object) string {
	if address := kinds[r.Kind].address; address != nil {
		return address(ctx, c, r, object)
	}
	return ""
}

// decode reads the fields that T names. Unlike the converter of apimachinery, it needs no tags.
func decode[T any](object *kube.Object) (typed T, err error) {
	data, err := json.Marshal(object.Object)
	if err == nil {
		err = json.Unmarshal(data, &typed)
	}
	if err != nil {
		err = fmt.Errorf("reading %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return typed, err
}
