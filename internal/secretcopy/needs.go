package secretcopy

import (
	"encoding/json"
	"strings"

	"github.com/slipway-ml/slipway/internal/revision"
)

// Named lists the Secrets that the revisions, any of which may be nil, refer to by name.
//
// Kubernetes and Slipway both put "secret" in the name of each such field, as in secretKeyRef.name,
// imagePullSecrets and registrySecret. Going by that finds those of a podTemplate and of any kind of volume too.
func Named(revisions ...*revision.Revision) (names []string) {
	var visit func(value any, isName bool)
	visit = func(value any, isName bool) {
		switch value := value.(type) {
		case string:
			if isName {
				names = append(names, value)
			}
		case []any:
			for _, item := range value {
				visit(item, isName)
			}
		case map[string]any:
			for key, field := range value {
				// A route through a shared gateway reads its certificate in that namespace.
				if key == "tls" && value["via"] != nil {
					continue
				}
				visit(field, strings.Contains(strings.ToLower(key), "secret") || isName && key == "name")
			}
		}
	}
	var tree any
	data, _ := json.Marshal(revisions) // a revision has been through JSON
	_ = json.Unmarshal(data, &tree)
	visit(tree, false)
	return names
}
