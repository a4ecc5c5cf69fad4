package kube

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/pkg/events"
)

// The labels that tie an object to its service.
const (
	LabelManagedBy = "app.kubernetes.io/managed-by"
	// LabelKind holds the kind in lower case. On some workloads and pods, a dot and their role follow.
	LabelKind = "slipway.dev/kind"
	LabelName = "slipway.dev/name"
	// LabelNamespace is only on an object that lies outside its service's namespace.
	LabelNamespace = "slipway.dev/namespace"
)

const (
	manager         = "slipway"
	annotationOwner = "slipway.dev/owner"
)

// ManagedSelector is the label selector for every object that Slipway made, and their pods.
const ManagedSelector = LabelManagedBy + "=" + manager

var (
	validName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
)

// Name returns a name that every kind of object accepts: a DNS label that starts with a
// letter. A text that is one already stays as it is; any other gets a hash, to keep it distinct.
func Name(text string) string {
	if validName.MatchString(text) {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	suffix := "-" + hex.EncodeToString(sum[:5])
	name := notInName.ReplaceAllString(strings.ToLower(text), "-")
	if name == "" || name[0] < 'a' {
		name = "s-" + name
	}
	return strings.TrimRight(name[:min(len(name), 63-len(suffix))], "-") + suffix
}

// ManagedLabels returns the labels that [ManagedSelector] selects, for an object that is no one service's.
func ManagedLabels() map[string]string { return map[string]string{LabelManagedBy: manager} }

// IsManaged reports whether Slipway made the object.
func IsManaged(object metav1.Object) bool { return object.GetLabels()[LabelManagedBy] == manager }

// Labels returns the labels that mark an object or a pod as the service's. They
// are also its selector, which cannot be changed, so they hold no version.
func Labels(ref events.Ref) map[string]string {
	return map[string]string{LabelManagedBy: manager, LabelKind: ref.Kind, LabelName: ref.Name}
}

// LabelsIn is [Labels] for an object that lies in the namespace, which need not be the service's.
func LabelsIn(ref events.Ref, namespace string) map[string]string {
	labels := Labels(ref)
	if namespace != ref.Namespace {
		labels[LabelNamespace] = ref.Namespace
	}
	return labels
}

// Owner returns the service whose labels the object bears, if any.
func Owner(object metav1.Object) (events.Ref, bool) {
	labels := object.GetLabels()
	kind, _, _ := strings.Cut(labels[LabelKind], ".")
	ref := events.Ref{Namespace: cmp.Or(labels[LabelNamespace], object.GetNamespace()), Kind: kind, Name: labels[LabelName]}
	if labels[LabelManagedBy] != manager || ref.Validate() != nil {
		return events.Ref{}, false
	}
	return ref, true
}

// Belongs reports whether the object is the service's. One that [Client.Apply] wrote stays so when its labels are edited.
func Belongs(object metav1.Object, ref events.Ref) bool {
	if mark, marked := object.GetAnnotations()[annotationOwner]; marked && mark == ownerMark(ref) {
		return true
	}
	owner, ok := Owner(object)
	return ok && owner == ref
}

func ownerMark(ref events.Ref) string { return ref.Namespace + "/" + ref.Kind + "/" + ref.Name }
