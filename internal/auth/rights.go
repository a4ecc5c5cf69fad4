package auth

import (
	"slices"

	"github.com/slipway-ml/slipway/pkg/events"
)

// Right is what kubectl would need on modelservices.slipway.dev to do the same: every one of the verbs.
type Right struct {
	verbs       []string
	subresource string
}

// The rights.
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

func (r Right) onlyReads() bool {
	return !slices.ContainsFunc(r.verbs, func(verb string) bool { return verb != "get" && verb != "list" })
}

func where(namespace string) string {
	if namespace == Everywhere {
		return "in every namespace"
	}
	return "in the namespace " + namespace
}
