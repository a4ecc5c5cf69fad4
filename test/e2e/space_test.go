//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

// space is a namespace of the test's own.
type space struct {
	*rig.Cluster
	t       testing.TB
	cluster *cluster.Cluster
	ref     events.Ref
}

func newSpace(t *testing.T) *space {
	t.Helper()
	t.Parallel()
	return openSpace(t)
}

func openSpace(t testing.TB) *space {
	t.Helper()
	c := rig.OpenCluster(t)
	return &space{Cluster: c, t: t, cluster: c.Cluster, ref: events.ModelService(c.Namespace(), "iris")}
}

// create makes an object, given as YAML, in the namespace.
func (s *space) create(format string, args ...any) *unstructured.Unstructured {
	s.t.Helper()
	object, _ := s.Create(s.ref.Namespace, format, args...)
	return object
}

// core is a resource of the core group, such as "secrets", in the namespace.
func (s *space) core(resource string) dynamic.ResourceInterface {
	return s.cluster.Client.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(s.ref.Namespace)
}

// restrict has the namespace refuse any pod that the restricted Pod Security level does.
func (s *space) restrict() {
	must(s.cluster.Client.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Patch(s.t.Context(), s.ref.Namespace, types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`), metav1.PatchOptions{}))
}

// volume offers a directory as the one ReadWriteMany volume of the class that has the namespace's name.
func (s *space) volume(size string) (dir string) {
	s.t.Helper()
	dir = s.t.TempDir()
	// The kubelet gives no host directory to a pod's fsGroup.
	if err := os.Chmod(dir, 0o777); err != nil {
		s.t.Fatal(err)
	}
	s.CreateGlobal(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s},
spec: {storageClassName: %[1]s, accessModes: [ReadWriteMany], capacity: {storage: %s}, hostPath: {path: %q}}}`, s.ref.Namespace, size, dir)
	return dir
}

// claim makes a claim on the namespace's volume.
func (s *space) claim(name string) {
	s.t.Helper()
	s.create(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s},
spec: {storageClassName: %s, accessModes: [ReadWriteMany], resources: {requests: {storage: 1}}}}`, name, s.ref.Namespace)
}

// awaitBound returns the claim once it has its volume.
func (s *space) awaitBound(name string) (claim *corev1.PersistentVolumeClaim) {
	s.t.Helper()
	testkit.Eventually(s.t, "the claim to be bound", func() error {
		if claim = must(s.cluster.ClaimsIn(s.ref.Namespace).Get(s.t.Context(), name)); claim.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("it is %s", claim.Status.Phase)
		}
		return nil
	})
	return claim
}

// withStore starts Slipway with a storage class for volume delivery, and returns the directory behind it.
func (s *space) withStore() (h *harness, dir string) {
	s.t.Helper()
	dir = s.volume("1Gi")
	return s.serve(fmt.Sprintf("store: {storageClass: %s, size: 1Gi}", s.ref.Namespace)), dir
}

func trees(store string) []string { return must(filepath.Glob(filepath.Join(store, "trees", "*"))) }

func (s *space) jobs() []*batchv1.Job {
	return must(s.cluster.JobsIn(s.ref.Namespace).List(s.t.Context(), ""))
}

func (s *space) allPods() []*corev1.Pod {
	return must(s.cluster.PodsIn(s.ref.Namespace).List(s.t.Context(), ""))
}

// awaitEmpty waits until the namespace has no Job and no pod.
func (s *space) awaitEmpty() {
	s.t.Helper()
	testkit.Eventually(s.t, "Jobs and pods to go", func() error {
		if jobs, pods := s.jobs(), s.allPods(); len(jobs)+len(pods) > 0 {
			return fmt.Errorf("%d Jobs and %d pods", len(jobs), len(pods))
		}
		return nil
	})
}

func busybox() string { return os.Getenv("E2E_REGISTRY") + "/busybox:latest" }
