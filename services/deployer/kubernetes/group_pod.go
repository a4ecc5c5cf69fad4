package kubernetes

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/launch"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	launchContainer = "slipway-launch"
	keysVolume      = "slipway-keys"
)

func rankOf(rank int) corev1.EnvVar {
	return corev1.EnvVar{Name: launch.VariableRank, Value: strconv.Itoa(rank)}
}

// leaderAndWorkers suits a way whose workers are a StatefulSet's pods, counted from 1.
func (g group) leaderAndWorkers() (leader, workers corev1.PodTemplateSpec, err error) {
	if leader, err = g.member(podset.Stable, rankOf(0)); err != nil {
		return leader, workers, err
	}
	workers, err = g.member(podset.Worker, corev1.EnvVar{Name: launch.VariableRank, ValueFrom: &corev1.EnvVarSource{
		FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: fmt.Sprintf("metadata.labels['%s']", appsv1.PodIndexLabel)},
	}})
	return leader, workers, err
}

// member is the manifest's pod as one of the group. Only the leader is labelled as any replica is, and so only it gets requests.
func (g group) member(role podset.Part, rank corev1.EnvVar) (corev1.PodTemplateSpec, error) {
	pod := *g.pod.DeepCopy()
	pod.Labels = podset.WithLabels(pod.Labels, g.rev.Ref, g.rev.Component, role)
	pod.Labels[labelGroup] = g.name
	if role == podset.Worker {
		quieten(&pod)
	}
	if g.engine != spec.BackendNone {
		if err := g.addLauncher(&pod.Spec, role); err != nil {
			return pod, err
		}
	}
	place := []corev1.EnvVar{
		rank,
		{Name: launch.VariableCount, Value: strconv.Itoa(len(g.addresses))},
		{Name: launch.VariableLeader, Value: g.addresses[0]},
		{Name: launch.VariableAddresses, Value: strings.Join(g.addresses, ",")},
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, c := range containers {
			containers[i].Env = withEnv(slices.Clone(place), c.Env)
		}
	}
	for i, constraint := range pod.Spec.TopologySpreadConstraints {
		if maps.Equal(constraint.LabelSelector.MatchLabels, podset.PartLabels(g.rev.Ref, g.rev.Component, podset.Stable)) {
			pod.Spec.TopologySpreadConstraints[i].LabelSelector = podset.AllPartsOf(g.rev.Ref, g.rev.Component)
		}
	}
	g.askScheduler(&pod)
	return pod, nil
}

// quieten takes from a worker all that expects its server to answer.
func quieten(pod *corev1.PodTemplateSpec) {
	server := &pod.Spec.Containers[0]
	for _, probe := range []**corev1.Probe{&server.StartupProbe, &server.ReadinessProbe, &server.LivenessProbe} {
		if *probe != nil && (*probe).Exec == nil {
			*probe = nil
		}
	}
	pod.Spec.Containers = slices.DeleteFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == cluster.SmokeContainer })
	delete(pod.Labels, labelMetrics)
	delete(pod.Annotations, "prometheus.io/scrape")
}

// addLauncher has `slipway launch run` start the server's command, which stays a list of arguments.
func (g group) addLauncher(pod *corev1.PodSpec, role podset.Part) error {
	install, err := fetchpod.Slipway(launchContainer, revision.Defaults{InitImage: g.rev.Defaults.InitImage, Fetch: smokeResources}, "launch", "install")
	if err != nil {
		return err
	}
	restrictContainer(pod, &install, imageUser{id: new(int64(nonRootID)), group: new(int64(nonRootID))})
	server := &pod.Containers[0]
	fetchpod.AddVolume(pod, launchContainer, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	mountIfFree(&install, launchContainer, launch.Dir)
	mountIfFree(server, launchContainer, launch.Dir)
	pod.InitContainers = slices.Insert(pod.InitContainers, 0, install)

	launcher := []string{launch.Program, "launch", "run", "--backend=" + string(g.engine), "--gpus=" + strconv.Itoa(launch.GPUs(server.Resources))}
	if g.engine == spec.BackendTRTLLM {
		for _, v := range server.Env {
			// A worker's ranks have its own variables already, and those that may differ from the leader's must stay so.
			if v.ValueFrom == nil && !strings.Contains(v.Value, "$(") {
				launcher = append(launcher, "--export="+v.Name)
			}
		}
		server.Env = withEnv([]corev1.EnvVar{{Name: "OMPI_MCA_orte_keep_fqdn_hostnames", Value: "1"}}, server.Env)
		fetchpod.AddVolume(pod, keysVolume, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: g.keysName()}})
		mountIfFree(server, keysVolume, launch.KeysDir)
		if role == podset.Worker {
			server.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(launch.SSHPort)}}, PeriodSeconds: 1}
		}
	}
	server.Command = slices.Concat(launcher, []string{"--"}, server.Command)
	if l := server.Lifecycle; role == podset.Worker && l != nil && l.PreStop != nil && l.PreStop.Sleep != nil {
		l.PreStop = &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{launch.Program, "launch", "linger"}}}
	}
	return nil
}
