package system

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/test/rig"
)

func renderFile(t *testing.T, fields string) string {
	return rig.WriteFile(t, filepath.Join(t.TempDir(), "service.yaml"), "{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: iris}, spec: {"+fields+"}}")
}

func TestRenderNeedsNoServerAndTakesTheOperatorsDefaults(t *testing.T) {
	t.Parallel()
	cli := rig.CLI{T: t}
	plain := cli.Exits(0, "render", "-f", filepath.Join(rig.Example(t), "service.yaml"))
	var kinds []string
	for text := range strings.SplitSeq(plain.Stdout, "\n---\n") {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(text), &object); err != nil {
			t.Fatal(err)
		}
		kinds = append(kinds, object.GetKind())
	}
	if all := strings.Join(kinds, " "); !strings.Contains(all, "Deployment") || !strings.Contains(all, "Service") ||
		!strings.Contains(plain.Stdout, "upload://sha256:0000") || !strings.Contains(plain.Stderr, "placeholder") {
		t.Errorf("with no settings: %s", plain)
	}

	settings := rig.WriteFile(t, filepath.Join(t.TempDir(), "slipway.yaml"), `{registry: {address: registry.example/ml, username: u, passwordFile: /absent},
kubernetes: {initImage: registry.example/init, domain: ml.example, store: {claim: store}}}`)
	set := cli.Exits(0, "render", "-n", "team-a", "-o", "json", "--config", settings, "-f",
		renderFile(t, `build: {context: ., dockerfile: Dockerfile}, route: {}, models: [{name: w, uri: "s3://b/w"}]`))
	for line := range strings.Lines(set.Stdout) {
		if object := rig.Decode[unstructured.Unstructured](t, line); object.GetNamespace() != "team-a" {
			t.Errorf("in another namespace: %s", line)
		}
	}
	for _, want := range []string{`"claimName":"store"`, `.ml.example"`, "registry.example/ml/team-a/iris@sha256:0000"} {
		if !strings.Contains(set.Stdout, want) {
			t.Errorf("%s is not in %s", want, set)
		}
	}
}

func TestRenderRefusesWhatThePlannerWould(t *testing.T) {
	t.Parallel()
	settings := rig.WriteFile(t, filepath.Join(t.TempDir(), "slipway.yaml"), "registry: {address: registry.example/ml}")
	for fields, want := range map[string]string{
		"volumes: [{name: v, hostPath: {path: /data}}]":                             "spec.volumes asks for the hostPath",
		"volumes: [{name: v, image: {reference: registry.example/ml/team-b/x}}]":    "spec.volumes: ",
		"sidecars: [{name: s, image: s, securityContext: {privileged: true}}]":      "baseline allows: privileged",
		"sidecars: [{name: s, image: s, ports: [{containerPort: 1, hostPort: 1}]}]": "baseline allows: hostPort",
		"sidecars: [{name: s, image: registry.example/ml/team-b/x}]":                "spec.sidecars: ",
	} {
		result := rig.CLI{T: t}.Exits(2, "render", "--config", settings, "-f", renderFile(t, "image: server, "+fields))
		if result.Stdout != "" || !strings.Contains(result.Stderr, want) || !strings.Contains(result.Stderr, "Forbidden") {
			t.Errorf("%s: %s", fields, result)
		}
	}
}
