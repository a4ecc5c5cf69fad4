package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// annotationApplied holds a hash of what was applied, which tells that a field is no longer wanted.
const annotationApplied = "slipway.dev/applied"

// marked returns a copy of the object that names its owner and its content.
func marked(want *Object) (*unstructured.Unstructured, error) {
	content := want.DeepCopy()
	// Others may scale, and following them is no reason to write.
	unstructured.RemoveNestedField(content.Object, "spec", "replicas")
	encoded, err := json.Marshal(content.Object)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(encoded)
	marks := map[string]string{annotationApplied: hex.EncodeToString(sum[:10])}
	if owner, ok := Owner(want); ok {
		marks[annotationOwner] = ownerMark(owner)
	}
	object := want.DeepCopy()
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), marks))
	return object, nil
}

// stillOwned finds an addition to a list or map that is replaced whole, such as a route's rules or a
// Service's selector. By value it looks like a default, but whoever made it has taken the field over.
func stillOwned(live, want *Object) bool {
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil {
			var fields map[string]any
			encoded, err := entry.FieldsV1.MarshalJSON()
			return err == nil && json.Unmarshal(encoded, &fields) == nil && owns(fields, map[string]any{"spec": want.Object["spec"]})
		}
	}
	return false
}

// owns reports whether a set of managed fields names each list and map of want that holds something.
func owns(fields, want map[string]any) bool {
	for key, value := range want {
		within, named := fields["f:"+key].(map[string]any)
		switch value := value.(type) {
		case []any:
			if len(value) > 0 && !named {
				return false
			}
		case map[string]any:
			// A map that is replaced whole is named with nothing within.
			if !holds(nil, value) && (!named || len(within) > 0 && !owns(within, value)) {
				return false
			}
		}
	}
	return true
}

// holds reports whether the JSON value live has all that want has. Defaults,
// and what other controllers add to maps and to lists of objects, do not count.
func holds(live, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		have, _ := live.(map[string]any)
		for key, value := range want {
			if !holds(have[key], value) {
				return false
			}
		}
		return true
	case []any:
		have, _ := live.([]any)
		if len(want) == 0 {
			return len(have) == 0
		}
		for i, item := range want {
			if _, isObject := item.(map[string]any); isObject {
				if !slices.ContainsFunc(have, func(candidate any) bool { return holds(candidate, item) }) {
					return false
				}
			} else if len(have) != len(want) || !holds(have[i], item) {
				return false
			}
		}
		return true
	default:
		return live == want
	}
}
