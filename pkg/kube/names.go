package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/pkg/events"
)

const (
	manager = "slipway"

	labelManagedBy = "app.kubernetes.io/managed-by"
	labelKind      = "slipway.dev/kind"
	labelName      = "slipway.dev/name"
)

// Managed is the label selector for every object that Slipway made, and their pods.
const Managed = labelManagedBy + "=" + manager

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

// ManagedLabels returns the labels that [Managed] selects, for an object that is no one service's.
func ManagedLabels() map[string]string { return map[string]string{labelManagedBy: manager} }

// IsManaged reports whether Slipway made the object.
func IsManaged(object metav1.Object) bool { return object.GetLabels()[labelManagedBy] == manager }

// Labels returns the labels that mark an object or a pod as the service's. They
// are also its selector, which cannot be changed, so they hold no version.
func Labels(ref events.Ref) map[string]string {
	return map[string]string{labelManagedBy: manager, labelKind: ref.Kind, labelName: ref.Name}
}

// Owner returns the service whose [Labels] the object bears, if any.
func Owner(object metav1.Object) (events.Ref, bool) {
	labels := object.GetLabels()
	ref := events.Ref{Namespace: object.GetNamespace(), Kind: labels[labelKind], Name: labels[labelName]}
	if labels[labelManagedBy] != manager || ref.Validate() != nil {
		return events.Ref{}, false
	}
	return ref, true
}
