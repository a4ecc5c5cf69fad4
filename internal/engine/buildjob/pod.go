package buildjob

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/inpod"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// unattended is how long after its timeout Kubernetes ends a Job. A builder does so first, while the log can be read.
const unattended = time.Minute

// job renders the Job for the plan that has this digest. It does no I/O.
func (k Kind) job(b engine.Build, who identity, plan string) (*batchv1.Job, error) {
	pod := k.placed(b.Steps.Job, b.Platform)
	pod.Spec.ServiceAccountName = who.account
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(k.user), RunAsGroup: new(k.user)}
	if who.azure {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, "azure.workload.identity/use", "true")
	}
	prepare, err := prepareContainer(&pod.Spec, b, who, plan)
	if err != nil {
		return nil, err
	}
	pod.Spec.InitContainers = []corev1.Container{prepare}
	pod.Spec.Containers = []corev1.Container{k.engineContainer(&pod.Spec, b, who)}

	want, err := job.Owned(b.For, role, pod, b.Steps.Timeout.String())
	if err != nil {
		return nil, err
	}
	want.Spec.ActiveDeadlineSeconds = new(int64((b.Steps.Timeout + unattended).Seconds()))
	return want, nil
}

// placed is a pod where the settings want it, and if it can be, on a node of the image's architecture.
func (k Kind) placed(asked spec.BuildJob, platform string) (pod corev1.PodTemplateSpec) {
	pod.Labels = maps.Clone(asked.Labels)
	// A build that is evicted starts again from its first step.
	pod.Annotations = labels.Merge(labels.Set{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}, asked.Annotations)
	pod.Spec = corev1.PodSpec{
		NodeSelector: labels.Merge(labels.Set{corev1.LabelOSStable: "linux"}, asked.NodeSelector), Tolerations: asked.Tolerations, Affinity: asked.Affinity,
		TopologySpreadConstraints: asked.TopologySpreadConstraints, PriorityClassName: asked.PriorityClassName, SchedulerName: asked.SchedulerName,
	}
	if asked.RuntimeClassName != "" {
		pod.Spec.RuntimeClassName = &asked.RuntimeClassName
	}
	_, arch, _ := strings.Cut(platform, "/")
	arch, _, _ = strings.Cut(arch, "/")
	switch {
	case k.Name == spec.EngineKaniko: // It emulates nothing.
		pod.Spec.NodeSelector = labels.Merge(labels.Set{corev1.LabelArchStable: arch}, pod.Spec.NodeSelector)
	case asked.Affinity == nil:
		native := corev1.NodeSelectorRequirement{Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn, Values: []string{arch}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{native}}},
			},
		}}
	}
	return pod
}

func prepareContainer(pod *corev1.PodSpec, b engine.Build, who identity, plan string) (corev1.Container, error) {
	defaults := b.For.Defaults
	args := []string{"build-job", "prepare", defaults.Artifacts + "@" + plan}
	if defaults.PlainHTTP {
		args = append(args, "--plain-http")
	}
	c, err := fetchpod.Slipway("prepare", defaults, args...)
	if err != nil {
		return c, err
	}
	mountWork(pod, &c)
	if defaults.CA != "" {
		fetchpod.SetEnv(&c, map[string]string{"SLIPWAY_CA": defaults.CA})
	}
	if who.platform != "" {
		const dir = "/var/run/slipway/registry"
		fetchpod.SetEnv(&c, map[string]string{"DOCKER_CONFIG": dir})
		mount(pod, &c, "registry", dir, dockerConfig(who.platform, corev1.KeyToPath{Key: corev1.DockerConfigJsonKey, Path: inpod.LoginFile}))
	}
	return c, nil
}

func (k Kind) engineContainer(pod *corev1.PodSpec, b engine.Build, who identity) corev1.Container {
	c := corev1.Container{
		Name: "build", Image: k.Image, Command: []string{inpod.Program, "build-job", "run"},
		Env: slices.Clone(b.Steps.Job.Env), SecurityContext: &k.security,
	}
	fetchpod.SetEnv(&c, b.For.Defaults.Fetch.Env)
	if b.Steps.Job.Resources != nil {
		c.Resources = *b.Steps.Job.Resources
	}
	mountWork(pod, &c)

	var secrets []corev1.VolumeProjection
	for i, secret := range b.Steps.Secrets {
		secrets = append(secrets, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: secret.Secret}, Items: []corev1.KeyToPath{{Key: secret.Key, Path: inpod.SecretFile(i)}},
		}})
	}
	if len(secrets) > 0 {
		mount(pod, &c, "secrets", inpod.SecretsDir, corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: secrets}})
	}

	keys := []corev1.KeyToPath{{Key: corev1.DockerConfigJsonKey, Path: inpod.LoginFile}, {Key: corev1.DockerConfigKey, Path: inpod.LegacyLoginFile}}
	for i, name := range who.secrets(who.platform) {
		// A pod that names any pull Secret gets none of its ServiceAccount's, so all are named.
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		mount(pod, &c, "login-"+strconv.Itoa(i), path.Join(inpod.LoginsDir, name), dockerConfig(name, keys...))
	}
	return c
}

// dockerConfig is optional: without it the registry refuses and the build says so, unless the registry needs none.
func dockerConfig(secret string, keys ...corev1.KeyToPath) corev1.VolumeSource {
	return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret, Items: keys, Optional: new(true)}}
}

func mountWork(pod *corev1.PodSpec, c *corev1.Container) {
	mount(pod, c, "work", inpod.WorkDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
}

func mount(pod *corev1.PodSpec, c *corev1.Container, name, dir string, source corev1.VolumeSource) {
	fetchpod.AddVolume(pod, name, source)
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: dir, ReadOnly: source.EmptyDir == nil})
}
