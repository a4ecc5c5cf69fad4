package cluster

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/fault"
)

func podFrom(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte("{metadata: {name: p, namespace: ns}, spec: "+spec+"}"), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func wantProblem(t *testing.T, got *fault.Error, reason fault.Reason, text string) {
	t.Helper()
	if got == nil || got.Reason != reason || got.Kind != fault.KindTransient || !strings.Contains(got.Error(), text) {
		t.Errorf("want a transient %s with\n%s\ngot %#v\n%v", reason, text, got, got)
	}
}

func TestUnschedulableNamesWhatIsShort(t *testing.T) {
	const tried = ". no new claims to deallocate, preemption: 0/1 nodes are available: 1 No preemption victims found for incoming pod."
	pod := podFrom(t, `{nodeSelector: {pool: a100},
  initContainers: [{name: fetch, resources: {requests: {memory: 2Gi}}}, {name: proxy, restartPolicy: Always, resources: {requests: {memory: 1Gi}}}],
  containers: [{name: server, resources: {requests: {memory: 63Gi, nvidia.com/gpu: 2}}}]}`)
	old := []*corev1.Pod{podFrom(t, `{containers: [{name: server, resources: {requests: {memory: 1Gi, nvidia.com/gpu: 1}}}]}`)}
	for _, c := range []struct {
		says     string
		replaced []*corev1.Pod
		want     string
	}{
		{"1 Insufficient nvidia.com/gpu", nil, "no node can run pod p, which asks for 2 of nvidia.com/gpu " +
			"(0/1 nodes are available: 1 Insufficient nvidia.com/gpu); ask for less in spec.resources, or add a node that fits"},
		{"1 Insufficient memory, 1 Insufficient nvidia.com/gpu", nil, "asks for 64Gi of memory and 2 of nvidia.com/gpu ("},
		{"1 Insufficient nvidia.com/gpu", old, "); set spec.rollout.strategy: Replace"},
		{"1 Insufficient memory", old, "); ask for less"},
		{"1 node(s) didn't match Pod's node affinity/selector", nil, "a node with pool=a100 (0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector); correct spec.nodeSelector"},
		{"1 node(s) had untolerated taint {gpu: true}", nil, "{gpu: true}); add the taint to spec.tolerations"},
		{"1 Too many pods", nil, "(0/1 nodes are available: 1 Too many pods); check the placement in spec"},
	} {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: "Unschedulable", Message: "0/1 nodes are available: " + c.says + tried}}
		wantProblem(t, Remedies{Resources: "spec.resources", Placement: "spec", Replaced: c.replaced}.Unschedulable(pod), fault.Unschedulable, c.want)
	}
}

func TestARefusalNamesTheQuota(t *testing.T) {
	refused := func(why string) *fault.Error {
		return Remedies{Resources: "spec.resources"}.Refused("a new pod", `pods "iris-5d9c-x7k2p" is forbidden: `+why)
	}
	wantProblem(t, refused("exceeded quota: gpus, requested: requests.nvidia.com/gpu=2, used: requests.nvidia.com/gpu=3, limited: requests.nvidia.com/gpu=4"),
		fault.QuotaExceeded, "the quota gpus has no room for a new pod, which asks for requests.nvidia.com/gpu=2 with requests.nvidia.com/gpu=3 used of "+
			"requests.nvidia.com/gpu=4; raise the quota, or ask for less in spec.resources")
	wantProblem(t, refused("failed quota: compute: must specify limits.cpu for: server; limits.memory for: server"),
		fault.QuotaExceeded, "the quota compute refuses a new pod, which does not set limits.cpu for: server, limits.memory for: server; set that in spec.resources")
	wantProblem(t, refused(`error looking up service account ns/absent: serviceaccount "absent" not found`), fault.PodRefused, "a new pod: error looking up")
}

func TestAContainerThatWaitsSaysForWhat(t *testing.T) {
	pod := podFrom(t, `{containers: [{name: server, image: "r.test/app:1", envFrom: [{configMapRef: {name: flags}}]}]}`)
	const (
		config = "CreateContainerConfigError"
		pull   = `failed to pull and unpack image "r.test/app:1": `
	)
	for _, c := range []struct {
		waiting, message string
		reason           fault.Reason
		want             string
	}{
		{config, `secret "keys" not found`, fault.SecretNotFound,
			"the Secret ns/keys, which container server of pod p reads, does not exist; create it, or correct its name in spec.env"},
		{config, `configmap "flags" not found`, fault.SecretNotFound, "correct its name in spec.envFrom"},
		{config, "couldn't find key token in Secret ns/keys", fault.SecretNotFound, "the Secret ns/keys has no key token"},
		{config, "container has runAsNonRoot and image will run as root", fault.PodRefused, "runAsUser"},
		{"ImagePullBackOff", `Back-off pulling image "r.test/app:1": ErrImagePull: rpc error: code = NotFound desc = ` + pull +
			`failed to resolve reference "r.test/app:1": r.test/app:1: not found`, fault.ImagePullFailed, "cannot be pulled: r.test/app:1: not found; push it"},
		{"ErrImagePull", pull + "pull access denied, repository does not exist or may require authorization", fault.ImagePullFailed, "; put a Docker config Secret"},
		{"ErrImagePull", pull + `failed to do request: Get "https://blobs.test/a?X-Amz-Signature=f00": i/o timeout`, fault.ImagePullFailed,
			`Get "https://blobs.test/a": i/o timeout; check that the nodes reach`},
	} {
		status := corev1.ContainerStatus{Name: "server", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: c.waiting, Message: c.message}}}
		wantProblem(t, WaitingProblem(pod, status), c.reason, c.want)
	}
	const mount = `MountVolume.SetUp failed for volume "v" : `
	wantProblem(t, setupProblem(pod, mount+`secret "keys" not found`), fault.SecretNotFound, "the Secret ns/keys, which volume v of pod p holds, does not exist")
	wantProblem(t, setupProblem(pod, mount+"configmap references non-existent config key: a.yaml"), fault.SecretNotFound, "the ConfigMap of volume v of pod p has no key a.yaml")
	wantProblem(t, setupProblem(pod, mount+"mount failed: exit status 32"), fault.PodRefused, "cannot be mounted")
}
