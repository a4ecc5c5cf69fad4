package kubernetes

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/pkg/kube"
)

// byGrove gives each rank a clique of its own. Within a clique Grove counts from 0, and only a shell could add the leader to that.
var byGrove = way{resource: cluster.PodCliqueSets, render: renderPodCliqueSet, relabels: true, host: func(group string, rank int) string {
	return fmt.Sprintf("%s-0-%s-0.%[1]s-0", group, cliqueName(rank))
}}

func cliqueName(rank int) string { return "n" + strconv.Itoa(rank) }

type podCliqueSetSpec struct {
	Replicas int32 `json:"replicas"`
	Template struct {
		Cliques           []clique `json:"cliques"`
		StartupType       string   `json:"cliqueStartupType"`
		TerminationDelay  string   `json:"terminationDelay"`
		PriorityClassName string   `json:"priorityClassName,omitempty"`
		HeadlessService   struct {
			PublishNotReadyAddresses bool `json:"publishNotReadyAddresses"`
		} `json:"headlessServiceConfig"`
	} `json:"template"`
}

type clique struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	Spec        cliqueSpec        `json:"spec"`
}

type cliqueSpec struct {
	RoleName     string         `json:"roleName"`
	Replicas     int32          `json:"replicas"`
	MinAvailable int32          `json:"minAvailable"`
	PodSpec      corev1.PodSpec `json:"podSpec"`
}

func renderPodCliqueSet(g group) ([]*kube.Object, error) {
	s := podCliqueSetSpec{Replicas: 1}
	t := &s.Template
	t.StartupType, t.HeadlessService.PublishNotReadyAddresses = "CliqueStartupTypeAnyOrder", true
	t.TerminationDelay, t.PriorityClassName = g.rev.Defaults.Groups.TerminationDelay.String(), g.pod.Spec.PriorityClassName
	role := podset.Stable
	for rank := range g.addresses {
		pod, err := g.member(role, rankOf(rank))
		if err != nil {
			return nil, err
		}
		name := cliqueName(rank)
		t.Cliques = append(t.Cliques, clique{name, pod.Labels, pod.Annotations, cliqueSpec{RoleName: name, Replicas: 1, MinAvailable: 1, PodSpec: pod.Spec}})
		role = podset.Worker
	}
	set, err := custom[podCliqueSetSpec]{g.meta(g.name), s}.encode(cluster.PodCliqueSets, "PodCliqueSet")
	return []*kube.Object{set}, err
}
