//go:build e2e && linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-ml/slipway/test/rig"
)

func kubectl(b *testing.B, c *rig.Cluster, args ...string) []byte {
	cmd := exec.CommandContext(b.Context(), "kubectl", append(args, "--kubeconfig", c.Kubeconfig)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		b.Fatalf("kubectl %v: %v\n%s", args, err, &stderr)
	}
	return out
}

// objectsOf returns what Slipway has made for the one service in a namespace, as a person would apply it.
func objectsOf(b *testing.B, c *rig.Cluster, namespace string) (objects [][]byte) {
	var list unstructured.UnstructuredList
	must(0, list.UnmarshalJSON(kubectl(b, c, "get", "deployments,services,poddisruptionbudgets,ingresses", "-n", namespace, "-o", "json")))
	for _, object := range list.Items {
		object.Object["metadata"] = map[string]any{"name": object.GetName(), "labels": object.GetLabels(), "annotations": object.GetAnnotations()}
		for _, given := range [][]string{{"status"}, {"spec", "clusterIP"}, {"spec", "clusterIPs"}} {
			unstructured.RemoveNestedField(object.Object, given...)
		}
		// Or the deployer would spend its time on them, and the peer pay for that.
		objects = append(objects, bytes.ReplaceAll(must(json.Marshal(object.Object)), []byte(`managed-by":"slipway"`), []byte(`managed-by":"kubectl"`)))
	}
	return objects
}

// manifest writes a file of the objects of a service named one-0, for so many services.
func manifest(b *testing.B, objects [][]byte, services int) (path string) {
	var all []byte
	for i := range services {
		for _, object := range objects {
			all = append(append(all, bytes.ReplaceAll(object, []byte("one-0"), fmt.Append(nil, "one-", i))...), '\n')
		}
	}
	return rig.WriteFile(b, filepath.Join(b.TempDir(), "objects.json"), all)
}
