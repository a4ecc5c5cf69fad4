package kubernetes

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/sizing"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const profileRole job.Role = "profile"

const (
	collectorContainer = "slipway-collector"
	outputVolume       = "slipway-profile"
	// annotationProfileOf and annotationProfileStep are the digest of the revision, and the step of the order, that a Job runs for.
	annotationProfileOf   = "slipway.dev/for-digest"
	annotationProfileStep = "slipway.dev/for-step"

	// profileKept is how long hours of work wait for a deployer to read them.
	profileKept = 7 * 24 * time.Hour
	// profileGrace lets a deployer end a run that is late, and keep its log, before the cluster does.
	profileGrace = 5 * time.Minute
)

// renderProfile makes the Job from the pod of the revision's stand-in, where the profiler is a sidecar of the server. They change places.
func renderProfile(rev *revision.Revision, step int) (*batchv1.Job, error) {
	in, digest := sizing.Input(rev), rev.Digest()
	rev, err := withOwnProfiler(rev, *in.Request.Profiler)
	if err != nil {
		return nil, err
	}
	pod, err := renderPod(rev)
	if err != nil {
		return nil, err
	}
	// No Service or Deployment is to take it for one of its own.
	maps.DeleteFunc(pod.Labels, func(key, _ string) bool { return labels.Set(podset.PartLabels(rev.Ref, "", podset.Stable)).Has(key) })
	pod.Spec.TopologySpreadConstraints = nil
	i := slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == revision.ProfilerContainer })
	if i < 0 {
		return nil, fault.Permanent(fault.InvalidDocument, "spec.service.podTemplate removes the container %s; take that out", revision.ProfilerContainer)
	}
	server, profiler := pod.Spec.Containers[0], pod.Spec.InitContainers[i]
	pod.Spec.InitContainers, profiler.RestartPolicy = slices.Delete(pod.Spec.InitContainers, i, i+1), nil
	if in.ServerURL != "" {
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, asSidecar(server))
	}
	if in.Request.Profiler.Contract == spec.ContractDynamo {
		if profiler, err = addDynamoProfiler(&pod.Spec, profiler, rev, in); err != nil {
			return nil, err
		}
	}
	input, err := json.Marshal(in)
	if err != nil {
		return nil, fmt.Errorf("encoding the request: %w", err)
	}
	profiler.Env = withEnv(profiler.Env, []corev1.EnvVar{{Name: spec.ProfileInputVariable, Value: fetchpod.Literal(string(input))}})
	pod.Spec.Containers[0] = profiler

	token := pod.Spec.AutomountServiceAccountToken
	run, err := job.Owned(rev, profileRole, pod, strconv.Itoa(step))
	if err != nil {
		return nil, err
	}
	if pod.Spec.ServiceAccountName != "" {
		run.Spec.Template.Spec.AutomountServiceAccountToken = token // a profiler may deploy what it measures
	}
	metav1.SetMetaDataAnnotation(&run.ObjectMeta, annotationProfileStep, strconv.Itoa(step))
	metav1.SetMetaDataAnnotation(&run.ObjectMeta, annotationProfileOf, digest)
	run.Spec.ActiveDeadlineSeconds = new(int64((rev.Timeout() + profileGrace).Seconds()))
	run.Spec.TTLSecondsAfterFinished = new(int32(profileKept.Seconds()))
	return run, nil
}

// withOwnProfiler gives Slipway's own the place that another's image has had since planning.
func withOwnProfiler(rev *revision.Revision, p spec.Profiler) (*revision.Revision, error) {
	if p.Image != "" {
		return rev, nil
	}
	own, err := fetchpod.Slipway(revision.ProfilerContainer, rev.Defaults, "profile")
	if p.Image, p.Args = own.Image, slices.Concat(own.Args, p.Args); p.Resources == nil {
		p.Resources = &own.Resources
	}
	with := *rev
	with.Document.Spec.Sidecars = append(slices.Clip(rev.Document.Spec.Sidecars), revision.ProfilerSidecar(p))
	with.Pins.Sidecars = labels.Merge(rev.Pins.Sidecars, labels.Set{own.Image: own.Image})
	with.Pins.SidecarUsers = labels.Merge(rev.Pins.SidecarUsers, labels.Set{own.Image: "nonroot:nonroot"})
	return &with, err
}

// asSidecar has the server run until the profiler ends, and hold that back until it is ready.
func asSidecar(server corev1.Container) corev1.Container {
	server.RestartPolicy, server.Lifecycle = new(corev1.ContainerRestartPolicyAlways), nil
	if ready := server.ReadinessProbe; ready != nil {
		server.StartupProbe = &corev1.Probe{ProbeHandler: ready.ProbeHandler, PeriodSeconds: 1, TimeoutSeconds: ready.TimeoutSeconds, FailureThreshold: math.MaxInt32}
	}
	server.ReadinessProbe, server.LivenessProbe = nil, nil
	return server
}

// addDynamoProfiler has it run to its end first, and returns the container that then reads its files.
func addDynamoProfiler(pod *corev1.PodSpec, profiler corev1.Container, rev *revision.Revision, in spec.ProfileInput) (corev1.Container, error) {
	args, err := sizing.DynamoArgs(in, rev.Image.Ref)
	if err != nil {
		return profiler, err
	}
	if len(profiler.Command) == 0 {
		profiler.Command = sizing.DynamoCommand()
	}
	for _, arg := range args {
		profiler.Args = append(profiler.Args, fetchpod.Literal(arg))
	}
	if mountIfFree(&profiler, outputVolume, sizing.DynamoDir) {
		fetchpod.AddVolume(pod, outputVolume, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	}
	pod.InitContainers = append(pod.InitContainers, profiler)

	collector, err := fetchpod.Slipway(collectorContainer, rev.Defaults, "collect-profile", sizing.DynamoDir, rev.Image.Ref)
	collector.VolumeMounts = slices.DeleteFunc(slices.Clone(profiler.VolumeMounts), func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) != sizing.DynamoDir })
	// The files may be for their owner's eyes only.
	collector.SecurityContext = profiler.SecurityContext
	return collector, err
}
