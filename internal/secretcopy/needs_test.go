package secretcopy

import (
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/revision"
)

func TestNamedFindsEachReferenceAndNothingElse(t *testing.T) {
	var rev revision.Revision
	if err := yaml.UnmarshalStrict([]byte(`
defaults: {registrySecret: a}
pullSecrets: [b]
access: {m: {secrets: [c]}}
document:
  metadata: {name: service}
  spec:
    build: {contextSecret: d, push: {repository: r, secret: e}, secrets: [{id: id, secret: f, key: key}]}
    env: [{name: A, value: secret}, {name: B, valueFrom: {secretKeyRef: {name: g, key: key}}}]
    envFrom: [{secretRef: {name: h}}, {configMapRef: {name: map}}]
    models: [{name: m, secret: i}]
    route: {tls: {secretName: j}}
    volumes: [{name: v, secret: {secretName: k}}, {name: w, projected: {sources: [{secret: {name: l}}]}}]
    podTemplate: {spec: {imagePullSecrets: [{name: m}]}}
`), &rev); err != nil {
		t.Fatal(err)
	}
	want := []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m"}
	if got := slices.Sorted(slices.Values(Named(&rev, nil))); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
