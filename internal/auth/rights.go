package auth

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Right is what kubectl would need to do the same: every one of the verbs, on the custom resource of a kind.
type Right struct {
	// kind is as a subject spells it. With none, the right is on modelservices.
	kind        string
	verbs       []string
	subresource string
}

// The rights, on services.
var (
	Get  = Right{verbs: []string{"get"}}
	List = Right{verbs: []string{"list"}}
	// ReadLog is apart from Get, as pods/log is from pods: a log can hold what users sent to a model.
	ReadLog = Right{verbs: []string{"get"}, subresource: "log"}
	// Apply needs both, since whether a document creates or changes a service is settled only when it is planned.
	Apply  = Right{verbs: []string{"create", "patch"}}
	Patch  = Right{verbs: []string{"patch"}}
	Delete = Right{verbs: []string{"delete"}}
	// Administer is asked for [Everywhere].
	Administer = Right{verbs: []string{"get", "list", "create", "patch", "delete"}}
)

// ToSend is the right that an event needs in its namespace.
func ToSend(name events.Name) Right {
	switch name {
	case events.RequestCreated:
		return Apply
	case events.RequestDeleted:
		return Delete
	}
	return Patch
}

// On is the same right for a kind, as a subject or a document spells it.
func (r Right) On(kind string) Right {
	r.kind = ""
	if slices.Contains(spec.Kinds()[1:], spec.CanonicalKind(kind)) {
		r.kind = strings.ToLower(kind)
	}
	return r
}

// MayOnAnyKind is for what belongs to no one kind, such as an upload. A refusal names the right on services.
func MayOnAnyKind(ctx context.Context, caller Caller, right Right, namespace string) error {
	refusal := caller.May(ctx, right, namespace)
	if !Refused(refusal) {
		return refusal
	}
	for _, kind := range spec.Kinds()[1:] {
		if err := caller.May(ctx, right.On(kind), namespace); !Refused(err) {
			return err
		}
	}
	return refusal
}

// Refused tells the lack of a right from a failure to find out.
func Refused(err error) bool { return err != nil && fault.Of(err).Reason == fault.Forbidden }

func (r Right) resource() schema.GroupVersionResource {
	return cluster.ResourceOf(cmp.Or(r.kind, events.KindModelService))
}

func (r Right) onlyReads() bool {
	return !slices.ContainsFunc(r.verbs, func(verb string) bool { return verb != "get" && verb != "list" })
}

func where(namespace string) string {
	if namespace == Everywhere {
		return "in every namespace"
	}
	return "in the namespace " + namespace
}
