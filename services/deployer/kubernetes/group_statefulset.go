package kubernetes

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/pkg/kube"
)

const workersSuffix = "-w"

// byStatefulSets takes two, since the leader's pod differs from the workers'.
var byStatefulSets = way{resource: cluster.StatefulSets, render: renderStatefulSets, host: func(group string, rank int) string {
	if rank == 0 {
		return group + "-0." + group
	}
	return fmt.Sprintf("%s%s-%d.%s", group, workersSuffix, rank, group)
}}

func renderStatefulSets(g group) ([]*kube.Object, error) {
	leader, workers, err := g.leaderAndWorkers()
	if err != nil {
		return nil, err
	}
	set := func(name string, role podset.Part, pod corev1.PodTemplateSpec, first, count int32) *appsv1.StatefulSet {
		selector := podset.WithLabels(map[string]string{labelGroup: g.name}, g.rev.Ref, g.rev.Component, role)
		return &appsv1.StatefulSet{ObjectMeta: g.meta(name), Spec: appsv1.StatefulSetSpec{
			Replicas: &count, Ordinals: &appsv1.StatefulSetOrdinals{Start: first}, PodManagementPolicy: appsv1.ParallelPodManagement,
			ServiceName: g.name, Selector: &metav1.LabelSelector{MatchLabels: selector}, Template: pod,
			// An edit that is about to be undone then restarts nothing.
			UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
		}}
	}
	return encodeAll([]runtime.Object{
		set(g.name, podset.Stable, leader, 0, 1),
		set(g.name+workersSuffix, podset.Worker, workers, 1, g.spec.Nodes-1),
		&corev1.Service{ObjectMeta: g.meta(g.name), Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: true, Selector: map[string]string{labelGroup: g.name},
		}},
	})
}
