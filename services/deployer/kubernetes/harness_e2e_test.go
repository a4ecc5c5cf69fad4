//go:build e2e

package kubernetes

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// harness is a started target and a namespace of its own, on the cluster that E2E_KUBECONFIG names.
type harness struct {
	*Target
	t       *testing.T
	ref     events.Ref
	changed chan struct{}
}

func required(t *testing.T, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		t.Fatalf("%s is not set; see docs/contributing.md", variable)
	}
	return value
}

func newHarness(t *testing.T, name string) *harness {
	t.Helper()
	t.Parallel()
	h := &harness{t: t, changed: make(chan struct{}, 1)}
	h.open()

	namespaces := h.cluster.Client.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	namespace := must(namespaces.Create(t.Context(), decode(`{"apiVersion":"v1","kind":"Namespace","metadata":{"generateName":"e2e-"}}`), metav1.CreateOptions{}))
	t.Cleanup(func() {
		if err := namespaces.Delete(context.Background(), namespace.GetName(), metav1.DeleteOptions{}); err != nil {
			t.Error(err)
		}
	})
	h.ref = events.ModelService(namespace.GetName(), name)
	h.start()
	return h
}

func (h *harness) open() {
	cfg := config.Default()
	cfg.Kubernetes.Kubeconfig = required(h.t, "E2E_KUBECONFIG")
	h.Target = must(New(cfg, nil, zerolog.Nop()))
}

func (h *harness) start() {
	err := h.Start(h.t.Context(), func(ref events.Ref) {
		if ref == h.ref {
			select {
			case h.changed <- struct{}{}:
			default:
			}
		}
	})
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(h.Close)
}

func decode(text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON([]byte(text)); err != nil {
		panic(err)
	}
	return object
}

// revision serves the text, and logs it, from the registry's busybox.
func (h *harness) revision(number int, text string) *revision.Revision {
	return &revision.Revision{
		Ref: h.ref, Number: number,
		Image: &revision.Image{Ref: required(h.t, "E2E_REGISTRY") + "/busybox:latest"},
		Route: &revision.Route{Kind: spec.RouteIngress, Host: h.ref.Name + "." + h.ref.Namespace + ".test", Path: "/"},
		Document: spec.ModelService{Spec: spec.ServiceSpec{
			Command:   []string{"sh", "-c", `trap exit TERM; echo starting; echo $TEXT | tee /tmp/index.html; httpd -f -p $PORT -h /tmp & wait`},
			Env:       []corev1.EnvVar{{Name: "TEXT", Value: text}},
			ReadyPath: "/",
		}},
	}
}

func goalOf(rev, serving *revision.Revision) target.Goal {
	return target.Goal{Ref: rev.Ref, Order: revision.Order{Newest: rev.Number, Step: rev.Number}, Revision: rev, Serving: serving}
}

// until syncs only when the target asks for it, as the deployer does, so a missing signal fails the test.
func (h *harness) until(goal target.Goal, done func(target.Report) bool) target.Report {
	h.t.Helper()
	deadline := time.After(2 * time.Minute)
	for {
		report, err := h.Sync(h.t.Context(), goal)
		if err != nil {
			h.t.Fatal(err)
		}
		if done(report) {
			return report
		}
		var recheck <-chan time.Time
		if report.Recheck > 0 {
			recheck = time.After(report.Recheck)
		}
		select {
		case <-h.changed:
		case <-recheck:
		case <-deadline:
			h.t.Fatalf("stuck at %+v", report)
		}
	}
}

func ready(report target.Report) bool { return report.Ready }

func (h *harness) resource(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	return h.cluster.Client.Dynamic.Resource(resource).Namespace(h.ref.Namespace)
}

// patch edits one of the service's objects as a person or a controller would.
func (h *harness) patch(resource schema.GroupVersionResource, patch string, subresource ...string) {
	must(h.resource(resource).Patch(h.t.Context(), cluster.ObjectName(h.ref), types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...))
}

func (h *harness) get(resource schema.GroupVersionResource) *kube.Object {
	return must(h.cluster.Client.Get(h.t.Context(), resource, h.ref.Namespace, cluster.ObjectName(h.ref)))
}

func (h *harness) podNames() string {
	return fmt.Sprint(names(must(h.cluster.Pods(h.t.Context(), h.ref))))
}
