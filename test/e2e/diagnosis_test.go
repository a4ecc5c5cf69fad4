//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

// answering is a script that answers /cgi-bin/ready with the status.
func answering(status int) string {
	return fmt.Sprintf(`mkdir -p /tmp/www/cgi-bin; printf '#!/bin/sh\necho Status: %d X; echo\n' >/tmp/www/cgi-bin/ready; `+
		`chmod +x /tmp/www/cgi-bin/ready; trap exit TERM; httpd -f -p $PORT -h /tmp/www & wait`, status)
}

// script writes the document of a service that runs a shell script. fields are further ones of its spec.
func (h *harness) script(name, script, fields string) string {
	return rig.WriteFile(h.t, filepath.Join(h.t.TempDir(), "service.yaml"), fmt.Sprintf(
		`{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: %s}, spec: {image: %q, command: [sh, -c, %q], readyPath: /cgi-bin/ready, %s}}`,
		name, busybox(), script, fields))
}

// limit gives the namespace a quota, and waits until it holds.
func (s *space) limit(name, hard string) {
	s.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: %s}, spec: {hard: {%s}}}`, name, hard)
	testkit.Eventually(s.t, "the quota to hold", func() error {
		if quota := must(cluster.Decode[corev1.ResourceQuota](must(s.core("resourcequotas").Get(s.t.Context(), name, metav1.GetOptions{})))); len(quota.Status.Used) == 0 {
			return errors.New("it has no status")
		}
		return nil
	})
}

// firstSigns returns, by service, when the cluster first showed trouble: in a warning, a run that ended, or a Deployment's condition.
func (s *space) firstSigns() map[string]time.Time {
	signs := map[string]time.Time{}
	note := func(object string, at time.Time) {
		service, _, _ := strings.Cut(object, "-")
		if first, ok := signs[service]; !at.IsZero() && (!ok || at.Before(first)) {
			signs[service] = at
		}
	}
	for _, item := range must(s.core("events").List(s.t.Context(), metav1.ListOptions{FieldSelector: "type=Warning"})).Items {
		e := must(cluster.Decode[corev1.Event](&item))
		// Any server may miss a probe as it starts.
		if e.Reason != "Unhealthy" || strings.HasPrefix(e.InvolvedObject.Name, "probe-") {
			note(e.InvolvedObject.Name, e.CreationTimestamp.Time)
		}
	}
	for _, pod := range s.allPods() {
		status := cluster.ServerStatus(pod)
		for _, end := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if end != nil {
				note(pod.Name, end.FinishedAt.Time)
			}
		}
	}
	for _, item := range must(s.cluster.Client.Dynamic.Resource(cluster.Deployments).Namespace(s.ref.Namespace).List(s.t.Context(), metav1.ListOptions{})).Items {
		for _, c := range must(cluster.Decode[appsv1.Deployment](&item)).Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure {
				note(item.GetName(), c.LastTransitionTime.Time)
			}
		}
	}
	return signs
}

func TestEachCauseOfAStuckRolloutIsNamed(t *testing.T) {
	s := newSpace(t)
	s.limit("tpus", "requests.example.com/tpu: 1")
	s.claim("unbound")
	// The build's pod never runs, so any image will do for its engine.
	h := s.serveWith(fmt.Sprintf("build: {kaniko: {image: %q}}", busybox()), fmt.Sprintf("store: {storageClass: %s, size: 1Gi}", s.ref.Namespace))
	type cause struct {
		name, script, fields string
		stage                events.Stage
		reason               fault.Reason
		words                string
	}
	const deploy = events.StageDeploy
	causes := []cause{
		{"gpu", "true", "resources: {limits: {nvidia.com/gpu: 2}}", deploy, fault.Unschedulable, "asks for 2 of nvidia.com/gpu"},
		{"pull", "true", fmt.Sprintf("podTemplate: {spec: {initContainers: [{name: other, image: %q}]}}", busybox()+"-absent"), deploy, fault.ImagePullFailed, "not found; push it"},
		{"crash", "echo no such tensor; exit 3", "", deploy, fault.CrashLoop, `status 3, and its log ends "no such tensor"`},
		{"memory", "sleep 1; exec tail /dev/zero", "resources: {limits: {memory: 32Mi}}", deploy, fault.OutOfMemory, "limit of 32Mi"},
		{"probe", answering(503), "", deploy, fault.ProbeFailing, "(status 503)"},
		{"quota", "true", "resources: {limits: {example.com/tpu: 2}}", deploy, fault.QuotaExceeded, "the quota tpus has no room for a new pod, which asks for requests.example.com/tpu=2"},
		{"env", "true", "envFrom: [{secretRef: {name: absent}}]", deploy, fault.SecretNotFound, "spec.envFrom"},
		{"mount", "true", "volumes: [{name: v, configMap: {name: absent}}], volumeMounts: [{name: v, mountPath: /v}]", deploy, fault.SecretNotFound, "the ConfigMap"},
		{"claim", "true", "models: [{name: m, uri: pvc://unbound/m}]", deploy, fault.ClaimUnbound, "/unbound is not bound"},
		{"seed", "true", fmt.Sprintf("models: [{name: m, uri: %q}]", filepath.Join(h.example, "model")), events.StageSeed, fault.ClaimUnbound, "kubernetes.store.storageClass"},
	}
	for _, c := range causes {
		h.run(0, "apply", "--no-wait", "-f", h.script(c.name, c.script, c.fields))
	}

	context := filepath.Dir(rig.WriteFile(t, filepath.Join(t.TempDir(), "Dockerfile"), "FROM "+busybox()+"\nRUN true\n"))
	h.run(0, "apply", "--no-wait", "-f", rig.WriteFile(t, filepath.Join(context, "service.yaml"), `{apiVersion: slipway.dev/v1, kind: ModelService,
metadata: {name: build}, spec: {build: {context: ., dockerfile: Dockerfile, job: {resources: {limits: {memory: 100Ti}, requests: {memory: 100Ti}}}}}}`))
	causes = append(causes, cause{name: "build", stage: events.StageBuild, reason: fault.Unschedulable, words: "100Ti of memory"})

	waiting, shown := slices.Clone(causes), map[string]time.Time{}
	testkit.Eventually(t, "every cause to be named", func() (err error) {
		// A failed rollout is taken down, and its signs with it.
		for name, at := range s.firstSigns() {
			if shown[name].IsZero() {
				shown[name] = at
			}
		}
		statuses := rig.Decode[[]api.Status](t, h.run(0, "list", "-o", "json").Stdout)
		waiting = slices.DeleteFunc(waiting, func(c cause) bool {
			i := slices.IndexFunc(statuses, func(status api.Status) bool { return status.Name == c.name })
			if i < 0 {
				err = errors.Join(err, errors.New(c.name+" is not listed"))
				return false
			}
			if statuses[i].Phase == api.PhaseReady {
				t.Fatalf("%s is Ready", c.name)
			}
			stage := statuses[i].Stages[c.stage]
			if stage.Reason != c.reason || !strings.Contains(stage.Message, c.words) || shown[c.name].IsZero() {
				err = errors.Join(err, fmt.Errorf("%s, shown at %v: %+v", c.name, shown[c.name], statuses[i].Stages))
				return false
			}
			if c.stage != deploy && stage.State != api.StateRunning {
				t.Errorf("the Job's cause came only once its stage was %s", stage.State)
			}
			t.Logf("%s was named within %.1fs of showing: %s: %s", c.name, time.Since(shown[c.name]).Seconds(), stage.Reason, stage.Message)
			return true
		})
		return err
	})
	contains(t, h.run(0, "status", "crash"), "CrashLoop", "no such tensor")
}

func TestStatusSaysWhatServesAndWhatIsWrong(t *testing.T) {
	h := newHarness(t)
	const flags = "envFrom: [{configMapRef: {name: flags}}]"
	makeFlags := func() { h.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: flags}}`) }
	makeFlags()
	h.run(0, "apply", "-f", h.script("iris", answering(200), flags))

	failed := h.run(1, "apply", "-f", h.script("iris", answering(200), "rollout: {smoke: {path: /absent}, drain: 1s}"))
	contains(t, failed, "SmokeFailed", "404", "revision 1 still serves")
	if status := h.outcome(0, "status", "iris"); status.Phase != api.PhaseFailed || status.ServingRevision != 1 || status.Revision != 2 ||
		status.Reason != fault.SmokeFailed || !strings.Contains(status.Message, "/absent") {
		t.Errorf("status: %+v", status)
	}
	h.run(0, "rollback", "iris")

	// The pod that takes this one's place cannot start.
	if err := h.core("configmaps").Delete(t.Context(), "flags", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	if err := h.core("pods").DeleteCollection(t.Context(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{}); err != nil {
		t.Fatal(err)
	}
	announced := func(name events.Name, reason fault.Reason) {
		t.Helper()
		testkit.Eventually(t, "the event "+string(name), func() error {
			for _, e := range h.Events("iris", name, "-n", h.ref.Namespace) {
				if rig.Decode[events.Health](t, e.Data()).Reason == string(reason) {
					return nil
				}
			}
			return errors.New("there is none for " + string(reason))
		})
	}
	h.Await("iris", "to be degraded", func(status api.Status) bool {
		return status.Phase == api.PhaseDegraded && status.Reason == fault.SecretNotFound && strings.Contains(status.Message, "/flags")
	}, "-n", h.ref.Namespace)
	announced(events.ServiceDegraded, fault.SecretNotFound)
	makeFlags()
	h.AwaitPhase("iris", api.PhaseReady, "-n", h.ref.Namespace)
	announced(events.ServiceRecovered, fault.Recovered)
}
