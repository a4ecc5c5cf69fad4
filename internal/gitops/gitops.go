// Package gitops knows how the tools that apply manifests mark what is theirs.
package gitops

import corev1 "k8s.io/api/core/v1"

// TrackingLabels tell such a tool that an object is its own. On a service's objects they would have it prune them.
func TrackingLabels() []string {
	return []string{"app.kubernetes.io/instance", "argocd.argoproj.io/instance", "applyset.kubernetes.io/part-of"}
}

// OwnerMarks are all the labels and annotations that say which tool owns an object, whether or not it prunes by them.
func OwnerMarks() (labels, annotations []string) {
	return append(TrackingLabels(), "kapp.k14s.io/app", "kapp.k14s.io/association"),
		[]string{"argocd.argoproj.io/tracking-id", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace", "kapp.k14s.io/identity"}
}

// Copies are the annotations in which tools keep the whole object, with any secret that it has.
func Copies() []string {
	return []string{corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/original", "objectset.rio.cattle.io/applied"}
}

// Domains are those of the keys that steer a tool, such as a sync wave. They mean nothing on a pod.
func Domains() []string {
	return []string{"argoproj.io", "helm.sh", "fluxcd.io", "kubectl.kubernetes.io", "config.kubernetes.io"}
}
