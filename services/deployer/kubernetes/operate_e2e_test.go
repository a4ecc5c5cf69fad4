//go:build e2e

package kubernetes

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// requestCounter counts what a target sends. The API server hides a write that changes nothing.
type requestCounter struct{ reads, writes atomic.Int32 }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// counted makes the harness's target a new one, which shares only the cluster with the last, and counts its requests in the namespace.
func (h *harness) counted() *requestCounter {
	counter := &requestCounter{}
	cfg := must(clientcmd.BuildConfigFromFlags("", os.Getenv("E2E_KUBECONFIG")))
	cfg.QPS = -1
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet {
				counter.writes.Add(1)
			} else if strings.Contains(r.URL.Path, h.ref.Namespace) {
				counter.reads.Add(1)
			}
			return next.RoundTrip(r)
		})
	})
	h.Close()
	h.open()
	h.cluster.Client.Dynamic = must(dynamic.NewForConfig(cfg))
	h.start()
	return counter
}

func (h *harness) deployment() *appsv1.Deployment {
	return must(cluster.Decode[appsv1.Deployment](h.get(cluster.Deployments)))
}

// later is the next goal of a service that has settled on the revision.
func later(goal *target.Goal, running revision.Running) target.Goal {
	goal.Serving, goal.Running = goal.Revision, running
	goal.Order.Step++
	return *goal
}

func TestClusterNeverFightsAnAutoscaler(t *testing.T) {
	h := newHarness(t, "web")
	autoscaled := func(number int, text string) *revision.Revision {
		rev := h.revision(number, text)
		rev.Document.Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1m")}}
		rev.Document.Spec.Autoscaling = &spec.Autoscaling{MinReplicas: new(int32(2)), MaxReplicas: 6}
		return rev
	}
	first := autoscaled(1, "one")
	if report := must(h.Sync(t.Context(), goalOf(first, nil))); report.Wanted != 2 || h.get(cluster.Autoscalers) == nil {
		t.Fatalf("at first: %+v", report)
	}
	// This cluster has no metrics, so the test writes what the autoscaler would.
	h.patch(cluster.Deployments, `{"spec":{"replicas":5}}`, "scale")
	goal := goalOf(autoscaled(2, "two"), first)
	if report := h.until(goal, ready); report.Available != 5 {
		t.Errorf("with a new model: %+v", report)
	}

	h.until(later(&goal, revision.Running{Stopped: true}), ready)
	if h.podNames() != "[]" || h.get(cluster.Autoscalers) != nil || h.get(cluster.Ingresses) == nil {
		t.Errorf("stopped, with pods %s, autoscaler %v and Ingress %v", h.podNames(), h.get(cluster.Autoscalers), h.get(cluster.Ingresses))
	}
	if report := must(h.Sync(t.Context(), later(&goal, revision.Running{}))); report.Wanted != 5 || h.get(cluster.Autoscalers) == nil {
		t.Errorf("started: %+v", report)
	}
}

func TestClusterBringsBackTheServingRevisionAfterReplace(t *testing.T) {
	h := newHarness(t, "web")
	// The quota stands for a cluster with one GPU.
	must(h.resource(corev1.SchemeGroupVersion.WithResource("resourcequotas")).Create(t.Context(),
		decode(`{"apiVersion":"v1","kind":"ResourceQuota","metadata":{"name":"one"},"spec":{"hard":{"pods":"1"}}}`), metav1.CreateOptions{}))
	serving, broken := h.revision(1, "one"), h.revision(2, "two")
	broken.Document.Spec.ReadyPath, broken.Document.Spec.Rollout = "/absent", &spec.Rollout{Strategy: spec.StrategyReplace}
	h.until(goalOf(serving, nil), ready)
	before := h.podNames()

	if err := h.Prepare(t.Context(), broken); err != nil {
		t.Fatal(err)
	}
	report := h.until(goalOf(broken, serving), func(target.Report) bool { return h.podNames() != before && h.podNames() != "[]" })
	// The new pod may come as soon as the old one has ended, which stays listed for a moment.
	if pods := slices.DeleteFunc(must(h.cluster.Pods(t.Context(), h.ref)), cluster.Ended); report.Ready || len(pods) != 1 {
		t.Fatalf("%+v, with pods %s", report, h.podNames())
	}

	restore := target.Goal{Ref: h.ref, Order: revision.Order{Newest: 2, Step: 3}, Revision: serving, Serving: serving}
	if report := h.until(restore, ready); report.Available != 1 || h.deployment().Spec.Strategy.RollingUpdate == nil {
		t.Errorf("restored: %+v, with %v", report, h.deployment().Spec.Strategy)
	}
}

func TestClusterMendsDriftAndLeavesOthersFieldsAlone(t *testing.T) {
	h := newHarness(t, "web")
	rev := h.revision(1, "one")
	rev.Document.Spec.Replicas = new(int32(0))
	goal := goalOf(rev, rev)
	h.until(goal, ready)

	const server = "/spec/template/spec/containers/0"
	const path = `{"path":"/added","pathType":"Prefix","backend":{"service":{"name":"web","port":{"number":80}}}}`
	for _, c := range []struct {
		resource        schema.GroupVersionResource
		op, path, value string
		word            string
		stays           bool
	}{
		{cluster.Deployments, "replace", server + "/image", `"edited"`, "edited", false},
		{cluster.Deployments, "add", server + "/args", `["added"]`, "added", false},
		{cluster.Deployments, "add", server + "/command/-", `"added"`, "added", false},
		{cluster.Ingresses, "add", "/spec/rules/-", `{"host":"added.test"}`, "added", false},
		{cluster.Ingresses, "add", "/spec/rules/0/http/paths/-", path, "added", false},
		{cluster.Services, "add", "/spec/selector/added", `"yes"`, "added", false},
		{cluster.Budgets, "replace", "/spec/unhealthyPodEvictionPolicy", `"IfHealthyBudget"`, "IfHealthyBudget", false},
		{cluster.Deployments, "remove", "/metadata/labels/slipway.dev~1name", `null`, "slipway.dev/name", true},
		{cluster.Ingresses, "remove", "/metadata/labels", `null`, "managed-by", true},
		{cluster.Deployments, "add", "/spec/template/spec/containers/-", `{"name":"injected","image":"proxy"}`, "injected", true},
		{cluster.Deployments, "add", "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt", `"now"`, "restartedAt", true},
	} {
		patch := fmt.Sprintf(`[{"op":%q,"path":%q,"value":%s}]`, c.op, c.path, c.value)
		must(h.resource(c.resource).Patch(t.Context(), "web", types.JSONPatchType, []byte(patch), metav1.PatchOptions{FieldManager: "someone"}))
		h.until(goal, ready)
		object := h.get(c.resource)
		text := fmt.Sprint(object.Object["spec"])
		if c.op == "remove" {
			text = fmt.Sprint(object.GetLabels())
		}
		if strings.Contains(text, c.word) != c.stays {
			t.Errorf("after %s: %s", patch, text)
		}
	}

	counter := h.counted()
	must(h.Sync(t.Context(), goal))
	if reads, writes := counter.reads.Load(), counter.writes.Load(); reads > 5 || writes > 0 {
		t.Errorf("an idle Sync made %d reads and %d writes", reads, writes)
	}
}

func TestClusterTakingOver300ServicesRestartsNoPod(t *testing.T) {
	h := newHarness(t, "web")
	running := h.revision(1, "one")
	goals := []target.Goal{goalOf(running, running)}
	h.until(goals[0], ready)
	pods := h.podNames()
	for i := 1; i < 300; i++ {
		rev := h.revision(1, "one")
		rev.Ref.Name, rev.Route, rev.Document.Spec.Replicas = fmt.Sprint("web-", i), nil, new(int32(0))
		goals = append(goals, goalOf(rev, rev))
	}
	syncAll := func() {
		var group errgroup.Group
		group.SetLimit(4)
		for _, goal := range goals {
			group.Go(func() error { _, err := h.Sync(t.Context(), goal); return err })
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	syncAll()
	counter := h.counted()
	syncAll()
	if writes := counter.writes.Load(); writes > 0 || h.podNames() != pods {
		t.Errorf("%d writes; pods %s, were %s", writes, h.podNames(), pods)
	}
}

// No image of Slipway is at hand here, so the route is one that weighs, and nothing serves it.
func TestClusterCanaryFollowsOperationsAndOutlivesItsDeployer(t *testing.T) {
	h := newHarness(t, "web")
	h.skipRouteCheck = true
	serving, canary := h.revision(1, "one"), h.revision(2, "two")
	serving.Route.Kind, serving.Route.Gateway = spec.RouteHTTPRoute, h.ref.Namespace+"/web"
	canary.Route = serving.Route
	httpRoutes := schema.GroupVersionResource{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "httproutes"}
	weighs := func() bool {
		return strings.Contains(fmt.Sprint(h.get(httpRoutes).Object["spec"]), canaryName(&revision.Revision{Ref: h.ref}))
	}

	goal := goalOf(canary, serving)
	goal.Canary = 20
	if report := must(h.Sync(t.Context(), goal)); report.Ready || weighs() {
		t.Fatalf("a canary that has no pod yet: %+v, weighed: %v", report, weighs())
	}
	if report := h.until(goal, ready); report.Available != 2 || !weighs() {
		t.Fatalf("held: %+v, weighed: %v", report, weighs())
	}
	before := names(must(h.cluster.Pods(t.Context(), h.ref)))
	var lines []string
	if err := h.cluster.Logs(t.Context(), h.ref, api.LogFilter{Tail: 1}, func(line api.LogLine) { lines = append(lines, line.Text) }); err != nil {
		t.Fatal(err)
	}
	if slices.Sort(lines); !slices.Equal(lines, []string{"one", "two"}) {
		t.Errorf("the log has %v", lines)
	}

	counter := h.counted()
	h.skipRouteCheck = true
	if report := must(h.Sync(t.Context(), goal)); !report.Ready || counter.writes.Load() > 0 {
		t.Errorf("taken over: %+v, with %d writes", report, counter.writes.Load())
	}

	goal.Order.Step, goal.Running.RestartedAt = 3, time.Now()
	h.until(goal, ready)
	for _, pod := range must(h.cluster.Pods(t.Context(), h.ref)) {
		if pod.DeletionTimestamp == nil && slices.Contains(before, pod.Name) {
			t.Errorf("%s was not restarted", pod.Name)
		}
	}

	goal.Order.Step, goal.Running.Stopped = 4, true
	if h.until(goal, ready); h.podNames() != "[]" || weighs() {
		t.Errorf("stopped, with pods %s, weighed: %v", h.podNames(), weighs())
	}

	h.until(target.Goal{Ref: h.ref, Order: goal.Order}, ready)
	for _, resource := range append(cluster.Written(), httpRoutes) {
		if left := must(h.resource(resource).List(t.Context(), metav1.ListOptions{})).Items; len(left) > 0 {
			t.Errorf("%s are left: %v", resource.Resource, left)
		}
	}
}
