//go:build e2efull

package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestAFailingComponentIsNamedAndTheGraphRestored(t *testing.T) {
	p := newPoet(newHarness(t))
	first := p.outcome(0, "apply", "-f", p.document())
	pods := p.podsOf()

	failed := p.outcome(1, "apply", "-f", p.document("--role=decode", "--role=nonsense"))
	if failed.Reason != fault.CrashLoop || !strings.HasPrefix(failed.Message, "component decode: ") || failed.ServingRevision != 1 {
		t.Errorf("status: %+v", failed)
	}
	p.says(first, "slides down the")
	testkit.Eventually(t, "the failed pods to go", func() error {
		if now := p.podsOf(); now["decode"] != pods["decode"] {
			return fmt.Errorf("%v", now)
		}
		return nil
	})
	p.replaced(pods)
}

func TestComponentsRestartInTheStatedOrderOrTogether(t *testing.T) {
	p := newPoet(newHarness(t))
	status := p.outcome(0, "apply", "-f", p.document())
	pods := p.podsOf()
	times := func(component string) (made, ready time.Time) {
		for _, pod := range must(p.cluster.Pods(t.Context(), p.ref)) {
			if podset.ComponentOf(pod) == component && pod.DeletionTimestamp == nil {
				i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
				made, ready = pod.CreationTimestamp.Time, pod.Status.Conditions[i].LastTransitionTime.Time
			}
		}
		return made, ready
	}

	p.run(0, "restart", "poet", "--component", "decode,frontend")
	pods = p.replaced(pods, "decode", "frontend")
	_, decodeReady := times("decode")
	if made, _ := times("frontend"); !made.After(decodeReady) {
		t.Errorf("the frontend was made at %s, and decode ready at %s", made, decodeReady)
	}
	p.run(0, "restart", "poet", "--together")
	p.replaced(pods, "decode", "frontend", "prefill")
	p.says(status, "slides down the")
}

func TestAServiceBecomesAGraphAndBackWithNoFailedRequest(t *testing.T) {
	h := newHarness(t)
	status := h.deploy(example, "setosa")
	load := rig.StartLoad(t, h.gateway(status), must(url.Parse(status.URL)).Host)
	origin := h.origin()
	other := origin.Put("/weights.json", rig.Weights(t, "other"))
	shape := func(s service, answer string, components ...string) {
		t.Helper()
		s.model = example.model
		got := h.deploy(s, answer)
		var running []string
		for component := range h.podsOf() {
			running = append(running, component)
		}
		if slices.Sort(running); !slices.Equal(running, components) || got.Address != status.Address || got.URL != status.URL {
			t.Fatalf("%q run, want %q; status: %+v", running, components, got)
		}
	}
	two := fmt.Sprintf("components: [{name: a}, {name: b, models: [{name: weights, uri: %q}]}]", other)
	shape(service{spec: two}, "setosa", "a", "b")
	pods := h.podsOf()
	shape(service{spec: two, route: "component: b"}, "other", "a", "b")
	h.replaced(pods)
	shape(service{}, "setosa", "")
	if result := load.Stop(); len(result.Failures) > 0 {
		t.Errorf("%d of %d requests failed: %v", len(result.Failures), result.Sent, result.Failures)
	}
	h.run(0, "delete", "iris")
	h.leavesNothing()
}

func TestAComponentHasARouteOfItsOwn(t *testing.T) {
	h := newHarness(t)
	other := h.origin().Put("/weights.json", rig.Weights(t, "other"))
	graph := func(route string) service {
		return service{model: example.model, spec: fmt.Sprintf("components: [{name: a}, {name: b, models: [{name: weights, uri: %q}], %s}]", other, route)}
	}
	host := "b." + h.ref.Namespace + ".test"
	status := h.deploy(graph("route: {host: "+host+"}"), "setosa")
	if got, err := rig.Predict(h.gateway(status), host); got != "other" || componentOf(status, "b").URL != "http://"+host {
		t.Errorf("b predicts %q (error: %v); status: %+v", got, err, status)
	}
	contains(t, h.run(2, "apply", "-f", h.file(graph("route: {host: iris."+h.ref.Namespace+".test}"))), "two components have the route")
	h.deploy(graph(""), "setosa")
	testkit.Eventually(t, "its route to go", func() error {
		if _, err := rig.Predict(h.gateway(status), host); err == nil {
			return fmt.Errorf("%s still answers", host)
		}
		return nil
	})
}

func TestACanaryOfAGraphIsOfTheComponentThatChanged(t *testing.T) {
	p := newPoet(newHarness(t))
	p.run(0, "apply", "-f", p.document())
	pods := p.podsOf()
	const canary = "rollout: {canary: {percent: 50}}\n  components:"
	contains(t, p.run(2, "apply", "-f", p.document("components:", canary, "name: prefill", "name: reader")), "must have the components of the serving revision")

	status := p.outcome(0, "apply", "-f", p.document("components:", canary, "--words=3", "--words=1"))
	p.replaced(pods, "decode")
	said := map[string]bool{}
	testkit.Eventually(t, "both revisions to answer", func() error {
		text, err := rig.Complete(p.gateway(status), must(url.Parse(status.URL)).Host)
		if err != nil {
			t.Fatal(err)
		}
		if said[text] = true; !said["slides"] || !said["slides down the"] {
			return fmt.Errorf("only %v", said)
		}
		return nil
	})
	if promoted := p.outcome(0, "promote", "poet"); status.Phase != api.PhaseCanary || promoted.Phase != api.PhaseReady {
		t.Errorf("it was %s, and is %s", status.Phase, promoted.Phase)
	}
	for range 10 {
		p.says(status, "slides")
	}
	p.replaced(pods, "decode")
}

func TestClaimsAreCreatedOrReusedAndOutliveRollouts(t *testing.T) {
	h := newHarness(t)
	dir := h.volume("1Gi")
	h.create(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: theirs}, spec: {storageClassName: none, accessModes: [ReadWriteMany], resources: {requests: {storage: 1}}}}`)
	document := func(claims, command string) string {
		return rig.WriteFile(t, filepath.Join(h.example, "claims.yaml"), fmt.Sprintf(`
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris}
spec:
  image: %s
  claims: [%s]
  volumeMounts: [{name: cache, mountPath: /cache}]
  command: [sh, -c, %q]
  rollout: {drain: 1s}
  components: [{name: a, env: [{name: WHO, value: a}]}, {name: b, env: [{name: WHO, value: b}]}]
`, busybox(), claims, command))
	}
	const serves = "touch /cache/$WHO && exec httpd -f -p 8080"
	made := fmt.Sprintf("{name: cache, create: true, size: 1Mi, storageClassName: %s}, {name: kept, create: true, size: 1Mi, storageClassName: none, keep: true}", h.ref.Namespace)
	claims := func() (names []string) {
		for _, claim := range must(h.cluster.ClaimsIn(h.ref.Namespace).List(t.Context(), "")) {
			if claim.DeletionTimestamp == nil {
				names = append(names, claim.Name)
			}
		}
		return names
	}

	if status := h.outcome(1, "apply", "-f", document(made+", {name: theirs, create: true, size: 1Mi}", serves)); status.Reason != fault.ObjectConflict {
		t.Errorf("a claim that is not the service's: %+v", status)
	}
	h.run(1, "apply", "-f", document(made, "touch /cache/failed; exit 1"))
	h.run(0, "apply", "-f", document(made+", {name: theirs}", serves))
	for _, name := range []string{"a", "b", "failed"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
	h.run(0, "delete", "iris")
	if left := claims(); !slices.Equal(left, []string{"kept", "theirs"}) {
		t.Errorf("the claims left are %q", left)
	}
}
