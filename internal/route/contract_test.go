package route

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// TestContract holds each of [kinds] to what the planner and the deployer rely on.
func TestContract(t *testing.T) {
	for name, k := range kinds {
		t.Run(string(name), func(t *testing.T) {
			route := fmt.Sprintf("route: {kind: %s, host: models.example.org, path: /iris, gateway: public}", name)
			if name == spec.RouteIngress {
				route = strings.Replace(route, ", gateway: public", "", 1)
			}
			document := "{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: iris}, spec: {image: app, " + route + "}}"
			if _, err := spec.ParseDocuments([]byte(document), spec.Options{}); err != nil {
				t.Errorf("a document cannot ask for it: %v", err)
			}
			cfg := config.Default()
			cfg.DataDir, cfg.Registry.Address, cfg.Kubernetes.Route.Kind = t.TempDir(), "registry.example.com", name
			if err := cfg.Validate(); err != nil {
				t.Errorf("it cannot be the default: %v", err)
			}

			objects := render(t, iris, "", route)
			for _, object := range objects {
				if owner, _ := kube.Owner(object); owner != iris || !slices.Contains(Resources(), object.Resource) {
					t.Errorf("deleting the service would leave %v", object)
				}
			}
			own := objects[len(objects)-1]
			r, _, err := resolve(t, fakeCluster{}, iris, "", route)
			if err != nil || Object(*r, objects) != own {
				t.Fatalf("its last object is not the route's own: %v (error: %v)", own, err)
			}
			if why, err := Pending(*r, own); err != nil || k.pending != nil && why == "" {
				t.Errorf("it is in force before any controller has seen it (error: %v)", err)
			}

			held := func(_ context.Context, resource schema.GroupVersionResource) ([]*kube.Object, error) {
				return slices.DeleteFunc(slices.Clone(objects), func(o *kube.Object) bool { return o.Resource != resource }), nil
			}
			other, beside := events.ModelService("other", "iris"), *r
			beside.Path = "/rose"
			if err := CheckFree(t.Context(), held, *r, other); err == nil || fault.Of(err).Reason != fault.Forbidden {
				t.Errorf("another namespace that asks for its host and path gets: %v", err)
			}
			if err := CheckFree(t.Context(), held, beside, other); err != nil {
				t.Errorf("it holds a path that is not its own: %v", err)
			}

			split, err := Render(*r, iris, metav1.ObjectMeta{Name: "iris"}, []Backend{{Service: "old", Weight: 83}, {Service: "new", Weight: 17}})
			if (err == nil) != k.weighs {
				t.Fatalf("two backends give: %v", err)
			}
			for _, part := range []string{"old", "83", "new", "17"} {
				if k.weighs && !strings.Contains(fmt.Sprint(Object(*r, split).Object), part) {
					t.Errorf("a canary's route lacks %s: %v", part, Object(*r, split))
				}
			}
		})
	}
}
