//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestABakedModelServesWithNothingMounted(t *testing.T) {
	h, origin := newHarness(t), rig.StartOrigin(t, "127.0.0.1")
	// Pods cannot reach this origin.
	first := h.deploy(service{model: "delivery: bake, uri: " + origin.Put("/weights.json", rig.Weights(t, "first"))}, "first")
	for _, pod := range must(h.cluster.Pods(t.Context(), h.ref)) {
		if mounts := pod.Spec.Containers[0].VolumeMounts; len(pod.Spec.InitContainers) > 0 || len(mounts) > 2 {
			t.Errorf("beside its token and its home, %s has %v and %v", pod.Name, mounts, pod.Spec.InitContainers)
		}
	}

	// It hides what the code has there, as a mount would.
	rig.WriteFile(t, filepath.Join(h.example, "build", "m", "a.json"), rig.Weights(t, "stale"))
	rig.WriteFile(t, filepath.Join(h.example, "model", "weights.json"), rig.Weights(t, "second"))
	onDisk := "uri: file://" + filepath.Join(h.example, "model")
	h.deploy(service{model: "delivery: bake, mountPath: /app/m, compression: estargz, " + onDisk}, "second")

	origin.Set(rig.Off)
	back := h.outcome(0, "rollback", "iris")
	if h.answers(back, "first"); back.Image != first.Image {
		t.Errorf("the rollback has the image %s, want %s", back.Image, first.Image)
	}
}

func TestPodsReadAnExportedUpload(t *testing.T) {
	h := newHarness(t)
	h.outcome(0, "apply", "-f", h.file(service{model: "uri: ./model", spec: "deploy: false"}))
	exported := h.run(0, "export", "iris").Stdout
	if !strings.Contains(exported, ":listing-") {
		t.Fatalf("exported %s", exported)
	}
	h.answers(h.outcome(0, "apply", "-f", rig.WriteFile(t, filepath.Join(t.TempDir(), "export.yaml"), exported)), "setosa")
}

func TestAJobPacksWhatOnlyAnIdentityCanRead(t *testing.T) {
	s := newSpace(t)
	s.injectIdentity(s.standInSTS("reader"))
	s.restrict()
	h, server := s.serve(""), s3test.New(t, s3test.Options{})
	const shardBytes = 8 << 20
	server.Put("iris/weights.json", rig.Weights(t, "first"))
	server.Put("iris/shard.bin", make([]byte, shardBytes))
	server.Put("code/main.py", []byte("print(1)"))
	origin := expose(t, server.URL)
	h.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader, annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::000000000000:role/reader",
serving.kserve.io/s3-endpoint: %q, serving.kserve.io/s3-usehttps: "0"}}}`, origin.endpoint)
	file := rig.WriteFile(t, filepath.Join(t.TempDir(), "service.yaml"), `{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: iris}, spec: {
deploy: false, serviceAccountName: reader, command: [/app/main.py], build: {base: scratch, context: "`+s3test.URI("code")+`"},
models: [{name: weights, delivery: bake, uri: "`+s3test.URI("iris")+`"}]}}`)

	first := h.outcome(0, "apply", "-f", file)
	contains(t, h.run(0, "logs", "iris", "--stage", "seed"), "made Job iris-pack-", "sent 2 of 2 layers")
	server.Put("iris/weights.json", rig.Weights(t, "second"))
	second := h.outcome(0, "apply", "-f", file)
	contains(t, h.run(0, "logs", "iris", "--stage", "seed"), "sent 1 of 2 layers")
	if sent := origin.sent.Load(); sent/shardBytes != 1 || second.Image == first.Image || second.Models[0].Files != 2 {
		t.Errorf("%d bytes gave %+v", sent, second)
	}
	h.neverShows(s3test.SecretKey)
}
