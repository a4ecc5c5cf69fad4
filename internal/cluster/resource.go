package cluster

import "k8s.io/apimachinery/pkg/runtime/schema"

// ModelServices is Slipway's own custom resource.
var ModelServices = schema.GroupVersionResource{Group: "slipway.dev", Version: "v1", Resource: "modelservices"}
