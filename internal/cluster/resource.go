package cluster

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ResourceOf is the custom resource of a kind of document, given in any case.
func ResourceOf(kind string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "slipway.dev", Version: "v1", Resource: strings.ToLower(kind) + "s"}
}
