package kubernetes

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
)

// sampleWith lays fields of a spec, in YAML, over the sample's.
func sampleWith(t *testing.T, fields string) *revision.Revision {
	t.Helper()
	rev := sample()
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &rev.Document.Spec); err != nil {
		t.Fatal(err)
	}
	rev.Pins.Sidecars, rev.Pins.SidecarUsers = map[string]string{"agent": "agent@sha256:44"}, map[string]string{"agent": "1000"}
	return rev
}

func wantYAML(t *testing.T, what string, got any, want string) {
	t.Helper()
	if got := must(yaml.YAMLToJSON(must(json.Marshal(got)))); string(got) != string(must(yaml.YAMLToJSON([]byte(want)))) {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func TestPodSecurityFollowsTheImagesUserAndYieldsToTheDocument(t *testing.T) {
	const locked = "allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}"
	const replaced = locked + ", runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532"
	ofServer := func(context string) string { return "containers: [{name: server, securityContext: {" + context + "}}]" }
	for _, c := range []struct {
		user, template, want string
		home                 bool
	}{
		{"", "", replaced, true},
		{"root", "", replaced, true},
		{"0:0", "", replaced, true},
		{"1000:50", "", locked + ", runAsNonRoot: true, runAsUser: 1000, runAsGroup: 50", false},
		{"bentoml", "", locked + ", runAsNonRoot: true, runAsUser: 1034", false},
		{"nobody:nobody", "", locked + ", runAsNonRoot: true, runAsUser: 65534, runAsGroup: 65534", false},
		{"app", "", locked, false},
		{"app", "securityContext: {runAsUser: 7}", locked + ", runAsNonRoot: true", false},
		{"", "securityContext: {runAsUser: 7}", locked + ", runAsNonRoot: true", true},
		{"", "securityContext: {runAsUser: 0}", "allowPrivilegeEscalation: false", false},
		{"1000", ofServer("runAsUser: 0"), "allowPrivilegeEscalation: false, runAsUser: 0", false},
		{"", ofServer("runAsNonRoot: false"), "allowPrivilegeEscalation: false, runAsNonRoot: false", false},
		{"", ofServer("runAsUser: 0, privileged: true"), "runAsUser: 0, privileged: true", false},
		{"app", ofServer("allowPrivilegeEscalation: true, capabilities: {drop: [NET_RAW]}"), "allowPrivilegeEscalation: true, capabilities: {drop: [NET_RAW]}", false},
	} {
		rev := sampleWith(t, "podTemplate: {spec: {"+c.template+"}}")
		rev.Image.User = c.user
		pod := must(renderPod(rev)).Spec
		server := pod.Containers[0]
		wantYAML(t, c.user+" with "+c.template, server.SecurityContext, "{"+c.want+"}")
		if home := server.Env[0].Name == "HOME" && slices.ContainsFunc(server.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == homeDir }); home != c.home {
			t.Errorf("%s with %s: has a home: %t", c.user, c.template, home)
		}
		if fetch := pod.InitContainers[0].SecurityContext; strings.HasPrefix(c.template, "securityContext: {runAsUser: 0") == (fetch.RunAsNonRoot != nil) {
			t.Errorf("%s with %s: the fetch has %v", c.user, c.template, fetch)
		}
	}
	wantYAML(t, "on port 80", must(renderPod(sampleWith(t, "port: 80"))).Spec.SecurityContext,
		`{seccompProfile: {type: RuntimeDefault}, sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]}`)
}

func TestPodProbesNeverKillAServerThatIsLoading(t *testing.T) {
	plain := must(renderPod(sample()))
	if server := plain.Spec.Containers[0]; server.LivenessProbe != nil || server.StartupProbe != nil || *plain.Spec.TerminationGracePeriodSeconds != 125 {
		t.Errorf("by default: %v", plain)
	}
	if longer := must(renderPod(sampleWith(t, "rollout: {timeout: 9h}"))); longer.Annotations[annotationTemplate] != plain.Annotations[annotationTemplate] {
		t.Error("rollout.timeout changed the pod")
	}
	pod := must(renderPod(sampleWith(t, `protocol: grpc, readyPath: /iris.v1, rollout: {drain: 1500ms},
		podTemplate: {spec: {containers: [{name: server, livenessProbe: {tcpSocket: {port: 1}}}]}}`))).Spec
	wantYAML(t, "the grace period", pod.TerminationGracePeriodSeconds, "7")
	wantYAML(t, "the startup probe", pod.Containers[0].StartupProbe, "{grpc: {port: 8080, service: iris.v1}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 2147483647}")
	pod = must(renderPod(sampleWith(t, "protocol: grpc, podTemplate: {spec: {containers: [{name: server, readinessProbe: {tcpSocket: {port: 1}}}]}}"))).Spec
	wantYAML(t, "a probe of another kind", pod.Containers[0].ReadinessProbe.ProbeHandler, "{tcpSocket: {port: 1}}")
}

func TestPodGetsPlacementSidecarsAndSmokeWithoutChangingTheRevision(t *testing.T) {
	rev := sampleWith(t, `port: 61080, sharedMemory: 1Gi, resources: {limits: {nvidia.com/gpu: 1}}, nodeSelector: {pool: a}, runtimeClassName: nvidia,
		topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}],
		volumes: [{name: cache, emptyDir: {}}], volumeMounts: [{name: cache, mountPath: /cache}],
		sidecars: [{name: reader, image: agent, mountModels: true, ports: [{containerPort: 61081}]}, {name: blind, image: agent}],
		rollout: {smoke: {path: /, body: "$(HOME)"}}`)
	before := revision.Hash(rev)
	pod := must(renderPod(rev)).Spec
	if revision.Hash(rev) != before {
		t.Error("rendering changed the revision")
	}
	wantYAML(t, "placement", []any{pod.NodeSelector, pod.RuntimeClassName, pod.Tolerations, pod.TopologySpreadConstraints[0].LabelSelector != nil},
		"[{pool: a}, nvidia, [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}], true]")
	reader, blind, smoke := pod.InitContainers[1], pod.InitContainers[2], pod.Containers[1]
	wantYAML(t, "the sidecar", []any{reader.Image, reader.RestartPolicy, reader.SecurityContext.RunAsUser, reader.Env[0], reader.VolumeMounts},
		`["agent@sha256:44", Always, 1000, {name: MODEL_DIR, value: /mnt/models/base-weights},
		[{name: model-base-weights, mountPath: /mnt/models/base-weights, readOnly: true}, {name: slipway-shm, mountPath: /dev/shm}]]`)
	wantYAML(t, "one without the models", []any{blind.Env, blind.VolumeMounts}, "[null, [{name: slipway-shm, mountPath: /dev/shm}]]")
	if smoke.Name != cluster.SmokeContainer || !slices.Contains(smoke.Args, "--listen=:61082") || !slices.Contains(smoke.Args, `--request={"path":"/","body":"$$(HOME)"}`) {
		t.Errorf("the smoke container: %v", smoke)
	}

	_, err := renderPod(sampleWith(t, "volumes: [{name: model-base-weights}]"))
	wantFault(t, err, fault.KindPermanent, fault.InvalidDocument, "reserved")
}

func TestPodHasOneVolumeForAClaimThatAModelAndTheDocumentBothName(t *testing.T) {
	rev := sampleWith(t, `volumes: [{name: data, persistentVolumeClaim: {claimName: shared}}]`)
	rev.Document.Spec.Models[0].URI = "pvc://shared/iris"
	pod := must(renderPod(rev)).Spec
	wantYAML(t, "the mount", pod.Containers[0].VolumeMounts[0], "{name: data, mountPath: /mnt/models/base-weights, subPath: iris, readOnly: true}")
}

func TestMetricsMarkThePodAndNameTheirPortOnce(t *testing.T) {
	const http = "{name: http, containerPort: 8000, protocol: TCP}"
	for fields, want := range map[string]struct{ address, ports string }{
		"metrics: {}":                         {"8000/metrics", http},
		"metrics: {port: 9090, path: /stats}": {"9090/stats", http + ", {name: metrics, containerPort: 9090, protocol: TCP}"},
		"metrics: {port: 9090}, sidecars: [{name: a, image: agent, ports: [{containerPort: 9090}]}]": {"9090/metrics", http},
	} {
		pod := must(renderPod(sampleWith(t, "port: 8000, "+fields)))
		wantYAML(t, fields, pod.Spec.Containers[0].Ports, "["+want.ports+"]")
		address := pod.Annotations["prometheus.io/port"] + pod.Annotations["prometheus.io/path"]
		if address != want.address || pod.Annotations["prometheus.io/scrape"] != "true" || pod.Labels["slipway.dev/metrics"] != "true" {
			t.Errorf("%s: the pod has %v and %v", fields, pod.Labels, pod.Annotations)
		}
	}
}
