//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/scope"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
)

const readsKeys = "envFrom: [{secretRef: {name: keys}}], "

func TestAConfinedInstallationWorksWithRolesAloneAndOnlyUnderItsLease(t *testing.T) {
	s := newSpace(t)
	platform, infra, namespace := s.Namespace(), s.Namespace(), s.ref.Namespace
	s.Create(platform, "%s", plainSecret("keys", "first"))
	s.echoService(infra)
	s.gatewayRoute()
	h := s.confined(platform, fmt.Sprintf("copySecrets: [keys], route: {gateway: web, shared: {service: gate, namespace: %s, port: 8080}}", infra))
	file := h.script("iris", answering(200), readsKeys+"rollout: {drain: 1s}, route: {host: iris."+namespace+".test}")
	contains(t, h.Exits(2, "apply", "-f", file, "-n", infra), "scope.namespaces")
	h.run(0, "apply", "-f", file)
	h.hasRouteObjects(infra, "HTTPRoute")
	s.awaitSecrets(map[string]string{"keys": "first"})

	s.unbind("leases")
	testkit.Eventually(t, "the planner to stop", func() error {
		h.run(0, "scale", "iris", "1", "--no-wait")
		if status := h.outcome(0, "status", "iris"); !strings.Contains(status.Stages[events.StagePlan].Message, "cannot be renewed") {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	// It lapses only after every process has stopped, and the cluster-wide installation then deletes it.
	s.clusterWide("")
	s.awaitGone(cluster.Leases, scope.LeaseName)
	s.remove(cluster.Services, "iris")
	if err := s.cluster.SecretsIn(platform).Patch(t.Context(), "keys", []byte(`{"stringData": {"TOKEN": "second"}}`)); err != nil {
		t.Fatal(err)
	}

	s.bind(namespace, "leases", platform)
	testkit.Eventually(t, "work to go on", func() error {
		copied := string(must(s.cluster.Secret(t.Context(), namespace, "keys")).Data["TOKEN"]) == "second"
		if !copied && !s.has(cluster.Services, "iris") {
			return errors.New("nothing is written")
		}
		if lease := must(s.cluster.LeasesIn(namespace).Get(t.Context(), scope.LeaseName)); lease == nil || lease.Annotations["slipway.dev/in-force"] == "" {
			t.Fatalf("it has written while its lease is %v", lease)
		}
		return nil
	})
	h.AwaitPhase("iris", api.PhaseReady, "-n", namespace)
	s.awaitSecrets(map[string]string{"keys": "second"})
	s.awaitThere(cluster.Services, "iris")

	h.run(0, "delete", "iris")
	h.hasRouteObjects(infra, "")
	s.awaitSecrets(map[string]string{})
	if left := h.objects(); len(left) > 0 {
		t.Errorf("the deletion left %v", left)
	}
}

func TestTheClusterWideInstallationKeepsOutAndThenTakesUpItsWork(t *testing.T) {
	s := newSpace(t)
	platform, namespace := s.Namespace(), s.ref.Namespace
	s.Create(platform, "%s", plainSecret("keys", "first"))
	h := s.clusterWide("namespace: " + platform + ", copySecrets: [keys]")
	h.run(0, "apply", "-f", h.script("iris", answering(200), readsKeys+"rollout: {drain: 1s}"))
	const timeout = 15 * time.Second
	h.run(0, "apply", "--no-wait", "-f", h.script("gated", answering(200),
		fmt.Sprintf("rollout: {drain: 1s, timeout: %s}, podTemplate: {spec: {readinessGates: [{conditionType: open}]}}", timeout)))
	s.awaitThere(cluster.Services, "gated")
	overdue := time.Now().Add(timeout + time.Second)

	s.create(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: {holderIdentity: theirs, leaseDurationSeconds: 600}}`, scope.LeaseName)
	h.awaitKeptOutBy("theirs")
	s.remove(cluster.Budgets, "gated")
	h.awaitScope("gated", events.StageDeploy, `"theirs" holds`)
	s.remove(cluster.Deployments, "iris")
	s.remove(cluster.Secrets, "keys")
	testkit.Eventually(t, "the rollout's deadline to pass", func() error {
		if iris, gated := h.outcome(0, "status", "iris"), h.outcome(0, "status", "gated"); iris.Phase != api.PhaseReady || gated.Phase != api.PhaseProgressing {
			t.Fatalf("while it keeps out, it reports %+v and %+v", iris, gated)
		}
		if s.has(cluster.Deployments, "iris") || s.has(cluster.Secrets, "keys") || s.has(cluster.Budgets, "gated") {
			t.Fatal("it has written to the namespace")
		}
		if time.Now().Before(overdue) {
			return errors.New("it has not")
		}
		return nil
	})

	s.remove(cluster.Leases, scope.LeaseName)
	if status := h.Await("gated", "to go on", func(s api.Status) bool {
		return s.Stages[events.StageDeploy].Reason != fault.WaitingForScope
	}, "-n", namespace); status.Phase != api.PhaseProgressing {
		t.Fatalf("the wait has counted against the rollout: %+v", status)
	}
	for _, pod := range must(s.cluster.Pods(t.Context(), events.ModelService(namespace, "gated"))) {
		must(s.core("pods").Patch(t.Context(), pod.Name, types.StrategicMergePatchType,
			[]byte(`{"status": {"conditions": [{"type": "open", "status": "True"}]}}`), metav1.PatchOptions{}, "status"))
	}
	h.AwaitPhase("gated", api.PhaseReady, "-n", namespace)
	s.awaitSecrets(map[string]string{"keys": "first"})
	s.awaitThere(cluster.Deployments, "iris")

	// A stranger's object that bears the service's labels is not the service's.
	forged, client := s.Create(s.Namespace(), `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: forged, finalizers: [example.com/hold],
labels: {app.kubernetes.io/managed-by: slipway, slipway.dev/kind: modelservice, slipway.dev/name: gated, slipway.dev/namespace: %s}},
spec: {ingressClassName: none, defaultBackend: {service: {name: none, port: {number: 80}}}}}`, namespace)
	t.Cleanup(func() {
		must(client.Patch(context.Background(), forged.GetName(), types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{}))
	})
	h.run(0, "delete", "gated", "--timeout", "1m")
	if must(client.Get(t.Context(), forged.GetName(), metav1.GetOptions{})).GetDeletionTimestamp() != nil {
		t.Error("the stranger's Ingress was deleted")
	}
}

func TestAServiceIsHandedOverAndBackWithNoRestart(t *testing.T) {
	s := newSpace(t)
	wide := s.clusterWide("")
	document := func(h *harness, command, host string) string {
		return h.script("iris", command, fmt.Sprintf("rollout: {drain: 1s}, route: {host: %s.%s.test}", host, s.ref.Namespace))
	}
	wide.run(0, "apply", "-f", document(wide, answering(200), "wide"))
	pods := wide.pods()
	unharmed := func(when, host string) {
		t.Helper()
		ingress := wide.objects()[cluster.Ingresses]
		if got := wide.pods(); got != pods || ingress == nil || !strings.Contains(fmt.Sprint(ingress.Object["spec"]), "host:"+host+".") {
			t.Fatalf("%s, the pods are %q and the Ingress is %v; want %q and the host %s", when, got, ingress, pods, host)
		}
	}
	// Revisions that fail to pin, and a scale, rank this installation's goal above the other's first.
	for range 4 {
		wide.run(1, "set", "iris", "--image", fmt.Sprint(busybox(), time.Now().UnixNano()))
	}
	wide.run(0, "scale", "iris", "1")
	// This request is still being planned when the lease appears.
	late, release := s.silentOrigin()
	wide.run(0, "apply", "--no-wait", "-f", wide.script("iris", answering(200), "models: [{name: late, uri: "+late+"}]"))

	team := s.confined(s.Namespace(), "route: {dialect: traefik}")
	wide.awaitKeptOutBy("team")
	if waiting := wide.awaitScope("iris", events.StagePlan, `"team" holds`); waiting.Stages[events.StagePlan].Attempts > 1 {
		t.Errorf("waiting spends attempts: %+v", waiting)
	}
	release()
	team.run(1, "apply", "-f", document(team, "exit 1", "team"))
	team.run(0, "apply", "-f", document(team, answering(200), "team"))
	unharmed("after a failed handover and a good one", "team")

	team.Stop()
	s.awaitGone(cluster.Leases, scope.LeaseName)
	if status := wide.AwaitPhase("iris", api.PhaseFailed, "-n", s.ref.Namespace); status.Reason != fault.HandedOver {
		t.Fatalf("the earlier request ends in %+v", status)
	}
	contains(t, wide.run(1, "restart", "iris"), string(fault.HandedOver), `"team"`)
	unharmed("after the lapse", "team")

	wide.run(0, "delete", "iris")
	wide.run(0, "apply", "-f", document(wide, answering(200), "wide"))
	unharmed("after the earlier installation has deleted it and applied it again", "wide")

	team.Restart()
	team.awaitHandedOver(`"wide"`)
	team.run(0, "apply", "-f", document(team, answering(200), "team"))
	unharmed("after the same document has taken it back", "team")
}
