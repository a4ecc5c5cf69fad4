//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

func (h *harness) status() api.Status { return h.outcome(0, "status", "iris") }

func (h *harness) requests() (ids []string) {
	for _, e := range h.Events("iris", events.RequestCreated, "-n", h.ref.Namespace) {
		ids = append(ids, e.ID())
	}
	return ids
}

func TestACustomResourceIsServedAndTellsTheTruth(t *testing.T) {
	h := newSpace(t).serveResources(false)
	h.commit(service{model: "uri: ./model"})
	first := h.await("Ready")
	status := h.status()
	h.answers(status, "setosa")
	if first.ObservedGeneration != 1 || first.Revision != 1 || first.URL != status.URL || first.Image != status.Image || first.condition("Built") != "True/Succeeded" {
		t.Errorf("the resource shows %+v of %+v", first, status)
	}
	if want := (api.Requester{Name: "kubectl-client-side-apply", Via: api.ViaResource}); status.RequestedBy != want {
		t.Errorf("it was requested by %+v", status.RequestedBy)
	}
	contains(t, h.kubectl(0, "", "get", "msvc"), "READY", "True", "Ready", status.URL)

	// New labels are no new request, and those of a GitOps tool stay on the resource.
	h.kubectl(0, "", "label", "modelservice/iris", "team=vision", "app.kubernetes.io/instance=app")
	h.Await("iris", "to have the label", func(s api.Status) bool { return len(s.Labels) == 1 && s.Labels["team"] == "vision" }, "-n", h.ref.Namespace)
	if got := h.requests(); len(got) != 1 || got[0] != first.request {
		t.Errorf("the requests are %q, want only %s", got, first.request)
	}

	// The old revision goes on answering, and must not pass for the new spec.
	h.commit(service{model: "uri: ./model, digest: sha256:" + strings.Repeat("0", 64)})
	h.kubectl(1, "", "wait", "modelservice/iris", "--for=condition=Ready", "--timeout=0")
	failed := h.await("Stalled")
	if failed.condition("Ready") != "False/ChecksumMismatch" || failed.ServingRevision != 1 || failed.Revision != 2 || failed.condition("Reconciling") != "False/Failed" {
		t.Errorf("after bad weights it shows %+v", failed)
	}
	h.answers(status, "setosa")

	h.kubectl(0, "", "patch", "modelservice/iris", "--type=merge", "-p", `{"spec": {"podTemplate": {"spec": {"hostPID": true}}}}`)
	if rejected := h.await("Stalled"); rejected.condition("Ready") != "False/Forbidden" || rejected.ObservedGeneration != 3 || rejected.URL != status.URL {
		t.Errorf("after a forbidden spec it shows %+v", rejected)
	}
	testkit.Eventually(t, "the Events", func() error {
		listed := h.kubectl(0, "", "events", "--for", "modelservice/iris").Stdout
		for _, want := range []string{"revision 1 answers at", "Warning   ChecksumMismatch", "hostPID"} {
			if !strings.Contains(listed, want) {
				return fmt.Errorf("%q is not in %s", want, listed)
			}
		}
		return nil
	})

	h.kubectl(0, "", "delete", "modelservice/iris", "--timeout=2m")
	if objects, pods := h.objects(), h.allPods(); len(objects)+len(pods) > 0 {
		t.Errorf("the deletion left %v and %d pods", objects, len(pods))
	}
	// The name is free for any door.
	h.outcome(0, "apply", "-f", h.file(service{model: "uri: ./model", spec: "replicas: 0"}))
}

func TestAnOverrideHoldsUntilTheResourcesSpecChanges(t *testing.T) {
	h := newSpace(t).serveResources(false)
	good, bad := service{model: "uri: ./model"}, service{model: "uri: ./model", spec: "env: [{name: MISTAKE, value: made}]"}
	// A resource takes over a service that runs, and restarts nothing.
	h.deploy(good, "setosa")
	pods := h.pods()
	h.commit(good)
	if adopted := h.await("Ready"); adopted.Revision != 1 || h.pods() != pods {
		t.Errorf("taking over led to %+v, and the pods %s in place of %s", adopted, h.pods(), pods)
	}
	for _, args := range [][]string{{"apply", "-f", h.file(bad)}, {"set", "iris", "--env", "A=b"}, {"delete", "iris"}} {
		if s := h.outcome(2, args...); s.Reason != fault.OwnedByResource || !strings.Contains(s.Message, "ModelService "+h.ref.Namespace+"/iris") {
			t.Errorf("%s was answered by %+v", args[0], s)
		}
	}
	contains(t, h.run(0, "plan", "-f", h.file(bad)), "owns this service")

	h.commit(bad)
	h.await("Ready")
	h.outcome(0, "rollback", "iris")
	h.outcome(0, "scale", "iris", "--replicas", "2")
	pods = h.pods()
	h.Stop()
	h.Restart()
	h.commit(bad)
	// Once a label has reached the record, this planner has been through the resource.
	h.kubectl(0, "", "label", "modelservice/iris", "seen=again")
	status := h.Await("iris", "to have the label", func(s api.Status) bool { return s.Labels["seen"] == "again" }, "-n", h.ref.Namespace)
	held := h.await("Overridden")
	if status.Revision != 3 || status.RollbackOf != 1 || len(h.requests()) != 4 || h.pods() != pods ||
		held.condition("Overridden") != "True/RolledBack" || held.condition("Ready") == "True/Ready" {
		t.Errorf("after a restart and a resync: %+v, %+v, the requests %q", status, held, h.requests())
	}

	// The commit that reverts the mistake asks for what runs, and ends both overrides.
	h.commit(good)
	if mended := h.await("Ready"); mended.Revision != 3 || mended.condition("Overridden") != "False/AsSpecified" || len(strings.Fields(h.pods())) != 1 {
		t.Errorf("after the revert it shows %+v, with the pods %s", mended, h.pods())
	}
	h.outcome(0, "stop", "iris")
	if stopped := h.await("Overridden"); stopped.condition("Overridden") != "True/Stopped" || stopped.condition("Ready") == "True/Ready" {
		t.Errorf("once stopped it shows %+v", stopped)
	}
	h.commit(bad)
	h.await("Ready")
	h.answers(h.status(), "setosa")

	// A resource that is removed by force, with no planner to see it, leaves its service running and free.
	h.Stop()
	h.kubectl(0, "", "patch", "modelservice/iris", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	h.kubectl(0, "", "delete", "modelservice/iris")
	h.Restart()
	testkit.Eventually(t, "the service to be free", func() error {
		if result := h.Run("apply", "-f", h.file(bad), "-n", h.ref.Namespace); result.Code != 0 {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	if h.objects()[cluster.Deployments] == nil || h.status().Revision != 4 {
		t.Errorf("it is now %+v", h.status())
	}
}

func TestTheWebhookRefusesWhatTheCLIDoesInTheSameWords(t *testing.T) {
	h := newSpace(t).serveResources(true)
	document := func(spec string) string {
		return fmt.Sprintf("{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: iris}, spec: {image: %s, deploy: false, %s}}", busybox(), spec)
	}
	awaitWebhook := func() {
		testkit.Eventually(t, "the webhook to be trusted", func() error {
			if result := kubectl(document(""), "create", "--dry-run=server", "-f", "-", "-n", h.ref.Namespace); result.Code != 0 {
				return fmt.Errorf("%s", result)
			}
			return nil
		})
	}
	awaitWebhook()
	for _, spec := range []string{"replcas: 2", "port: 70000", "build: {base: scratch}", "models: [{name: w, uri: s3://b/k, sha256: abc}]", "route: {hots: a}"} {
		_, words, found := strings.Cut(rig.CLI{T: t}.Pipe(document(spec), "validate", "-f", "-").Stderr, "spec")
		if words, _, _ = strings.Cut(words, "\n"); !found {
			t.Fatalf("the CLI has nothing against %s", spec)
		}
		contains(t, h.kubectl(1, document(spec), "apply", "-f", "-"), "validate.slipway.dev", words)
	}
	contains(t, h.kubectl(1, document("models: [{name: w, uri: ./model}]"), "apply", "-f", "-"), "local path", "slipway upload")

	h.kubectl(0, document("resources: {limits: {cpu: 0.5}}, env: [{name: A, value: b}], podTemplate: {spec: {hostname: h}}"), "apply", "--server-side", "-f", "-")
	h.await("Deployed")
	contains(t, h.kubectl(1, document("port: -1"), "apply", "--server-side", "-f", "-"), "spec.port")

	// A tool that writes the configuration anew takes the authority out.
	h.kubectl(0, "", "patch", "validatingwebhookconfiguration", h.ref.Namespace, "--type=json", "-p", `[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]`)
	testkit.Eventually(t, "the authority to be put back", func() error {
		if h.kubectl(0, "", "get", "validatingwebhookconfiguration", h.ref.Namespace, "-o", "jsonpath={.webhooks[0].clientConfig.caBundle}").Stdout == "" {
			return fmt.Errorf("it is missing")
		}
		return nil
	})
	h.kubectl(0, "", "delete", "modelservice/iris", "--timeout=2m")
	awaitWebhook()
}
