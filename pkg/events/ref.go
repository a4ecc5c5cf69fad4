package events

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Stream is the JetStream stream that holds every event.
const Stream = "SLIPWAY"

// The kinds, as subjects spell them.
const (
	KindModelService  = "modelservice"
	KindAttachedModel = "attachedmodel"
	KindSizingRequest = "sizingrequest"
)

const subjectRoot = "slipway"

var dnsLabel = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

// Ref names the thing that an event is about. Kind is in lower case.
type Ref struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
}

// ModelService returns the Ref of a ModelService.
func ModelService(namespace, name string) Ref {
	return Ref{Namespace: namespace, Kind: KindModelService, Name: name}
}

// AttachedModel returns the Ref of an AttachedModel.
func AttachedModel(namespace, name string) Ref {
	return Ref{Namespace: namespace, Kind: KindAttachedModel, Name: name}
}

// SizingRequest returns the Ref of a SizingRequest.
func SizingRequest(namespace, name string) Ref {
	return Ref{Namespace: namespace, Kind: KindSizingRequest, Name: name}
}

// ParseRef reads a CloudEvent's subject, <namespace>/<kind>/<name>, with the kind in any case.
func ParseRef(subject string) (Ref, error) {
	parts := strings.Split(subject, "/")
	if len(parts) != 3 {
		return Ref{}, fmt.Errorf("subject %q is not <namespace>/<kind>/<name>", subject)
	}
	ref := Ref{Namespace: parts[0], Kind: strings.ToLower(parts[1]), Name: parts[2]}
	return ref, ref.Validate()
}

// ParseSubject reads a NATS subject. It checks the shape only; see [Ref.Validate].
func ParseSubject(subject string) (Ref, Name, error) {
	t := strings.Split(subject, ".")
	if len(t) != 5 || t[0] != subjectRoot || slices.Contains(t, "") {
		return Ref{}, "", fmt.Errorf("NATS subject %q is not slipway.<namespace>.<kind>.<name>.<event>", subject)
	}
	return Ref{Namespace: t[1], Kind: t[2], Name: t[3]}, Name(t[4]), nil
}

// Validate reports the first part that is not a DNS label.
func (r Ref) Validate() error {
	for _, part := range [][2]string{{"namespace", r.Namespace}, {"kind", r.Kind}, {"name", r.Name}} {
		if !dnsLabel.MatchString(part[1]) {
			return fmt.Errorf("%s %q is not a DNS label: use up to 63 lower-case letters, digits and inner hyphens", part[0], part[1])
		}
	}
	return nil
}

// String is the CloudEvent subject.
func (r Ref) String() string { return r.Namespace + "/" + r.Kind + "/" + r.Name }

// Subject is the NATS subject of one event. The name "*" matches all of them.
func (r Ref) Subject(event Name) string {
	return strings.Join([]string{subjectRoot, r.Namespace, r.Kind, r.Name, string(event)}, ".")
}
