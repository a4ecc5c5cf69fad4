// Package job runs one pod to its end in a team's namespace, as a Job that any worker can adopt.
package job

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

// These differ from [kube.Labels], so that no Service or Deployment takes a Job's pod for one of its own.
const (
	labelRole     = "slipway.dev/job"
	labelKind     = "slipway.dev/for-kind"
	labelName     = "slipway.dev/for-name"
	labelRevision = "slipway.dev/for-revision"
)

const (
	// keptSeconds is how long a finished Job that no worker removes waits for one.
	keptSeconds  = 3600
	graceSeconds = 10
)

// Role is what a Job does, such as "seed".
type Role string

// Selector matches the Jobs of the role, and their pods.
func (r Role) Selector() string { return kube.ManagedSelector + "," + labelRole + "=" + string(r) }

// Of matches the Jobs of a service's revision, or with 0 of any, and their pods.
func Of(ref events.Ref, number int) string {
	set := labels.Set{labelKind: ref.Kind, labelName: ref.Name}
	if number > 0 {
		set[labelRevision] = strconv.Itoa(number)
	}
	return kube.ManagedSelector + "," + set.String()
}

// Before matches the Jobs of a role that are for the service's earlier revisions.
func (r Role) Before(rev *revision.Revision) string {
	return fmt.Sprintf("%s,%s=%s,%s<%d", Of(rev.Ref, 0), labelRole, r, labelRevision, rev.Number)
}

// New returns a Job that runs the pod's init containers and its first container once, outside any service mesh.
// It is named for its role alone, so a namespace has one such at a time.
func New(namespace string, role Role, pod corev1.PodTemplateSpec) *batchv1.Job {
	marks := labels.Merge(kube.ManagedLabels(), labels.Set{labelRole: string(role)})
	// A mesh's proxy starts after the work needs the network, and can outlive it.
	pod.Labels = labels.Merge(labels.Merge(pod.Labels, marks), labels.Set{
		"sidecar.istio.io/inject": "false", "istio.io/dataplane-mode": "none", "kuma.io/sidecar-injection": "disabled",
	})
	pod.Annotations = labels.Merge(pod.Annotations, labels.Set{
		"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false",
	})
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.TerminationGracePeriodSeconds = new(int64(graceSeconds))
	pod.Spec.EnableServiceLinks = new(false)
	// Workload identity brings a token of its own.
	pod.Spec.AutomountServiceAccountToken = new(false)
	return &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "slipway-" + string(role), Labels: marks},
		Spec: batchv1.JobSpec{
			Template: pod,
			// The stage loop retries, and counts the attempts.
			BackoffLimit:            new(int32(0)),
			TTLSecondsAfterFinished: new(int32(keptSeconds)),
		},
	}
}

// For is like [Owned], but the Job runs as the service's ServiceAccount, where its pods may run.
func For(rev *revision.Revision, role Role, pod corev1.PodTemplateSpec, salt ...string) (*batchv1.Job, error) {
	if err := place(&pod.Spec, rev); err != nil {
		return nil, err
	}
	return Owned(rev, role, pod, salt...)
}

// Owned is like [New] for a revision's work. The name is a hash of
// the spec and of salt, which is whatever else tells one run from another.
func Owned(rev *revision.Revision, role Role, pod corev1.PodTemplateSpec, salt ...string) (*batchv1.Job, error) {
	owner := labels.Set{labelKind: rev.Ref.Kind, labelName: rev.Ref.Name, labelRevision: strconv.Itoa(rev.Number)}
	pod.Labels = labels.Merge(pod.Labels, owner)
	job := New(rev.Ref.Namespace, role, pod)
	job.Labels = labels.Merge(job.Labels, owner)

	encoded, err := json.Marshal(job.Spec)
	if err != nil {
		return nil, fmt.Errorf("encoding a Job: %w", err)
	}
	sum := sha256.Sum256(fmt.Appendf(encoded, "%q", salt))
	job.Name = fmt.Sprintf("%.30s-%s-%s", rev.Ref.Name, role, hex.EncodeToString(sum[:8]))
	return job, nil
}

// place copies what decides where the service's pods run and how they find hosts.
// Rules about other pods stay behind: they are written for replicas.
func place(pod *corev1.PodSpec, rev *revision.Revision) error {
	s := rev.Spec()
	pod.ServiceAccountName = s.ServiceAccountName
	template, err := cluster.MergePodTemplate(corev1.PodTemplateSpec{Spec: cluster.Placed(s.Placement)}, s.PodTemplate)
	if err != nil {
		return err
	}
	from := template.Spec
	pod.NodeName, pod.NodeSelector, pod.Tolerations = from.NodeName, from.NodeSelector, from.Tolerations
	pod.SchedulerName, pod.PriorityClassName, pod.RuntimeClassName = from.SchedulerName, from.PriorityClassName, from.RuntimeClassName
	pod.DNSPolicy, pod.DNSConfig, pod.HostAliases = from.DNSPolicy, from.DNSConfig, from.HostAliases
	pod.ImagePullSecrets = slices.Concat(pod.ImagePullSecrets, from.ImagePullSecrets)
	pod.Affinity = cmp.Or(cluster.NodeAffinity(from.Affinity), pod.Affinity)
	if s.Resources != nil {
		// The Job asks for no GPU, but must reach the nodes that have them.
		cluster.TolerateDevices(pod, s.Resources.Limits)
	}
	return nil
}

// Suspended reports whether the Job is held back from making its pod.
func Suspended(job *batchv1.Job) bool { return job.Spec.Suspend != nil && *job.Spec.Suspend }

// Ending returns the condition with which the Job finished, or nil.
func Ending(job *batchv1.Job) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}
