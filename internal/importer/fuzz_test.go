package importer_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/importer"
	"github.com/slipway-ml/slipway/internal/importer/manifest"
)

// FuzzEverySystem starts from a manifest that each converter takes, beside a Secret whose values must reach no output.
func FuzzEverySystem(f *testing.F) {
	const env = `[{name: A, value: b}, {name: K, valueFrom: {secretKeyRef: {name: keys, key: password}}}]`
	for _, seed := range []string{
		service("a") + "    serviceAccountName: reader\n    canaryTrafficPercent: 10\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}, secrets: [{name: keys}]}",
		`{apiVersion: machinelearning.seldon.io/v1, kind: SeldonDeployment, metadata: {name: iris}, spec: {protocol: v2, predictors: [{name: p, replicas: 2,
  graph: {name: t, type: TRANSFORMER, children: [{name: m, implementation: SKLEARN_SERVER, modelUri: "gs://b/m", envSecretRefName: keys}]},
  componentSpecs: [{spec: {containers: [{name: t, image: t, env: ` + env + `}]}, hpaSpec: {maxReplicas: 3}}]}]}}`,
		`{apiVersion: resources.yatai.ai/v1alpha1, kind: BentoRequest, metadata: {name: iris}, spec: {bentoTag: "iris:v1", downloadUrl: "s3://b/iris.bento", models: [{tag: "m:v1"}]}}
---
{apiVersion: serving.yatai.ai/v2alpha1, kind: BentoDeployment, metadata: {name: iris}, spec: {bento: iris, envs: ` + env + `,
  ingress: {enabled: true}, autoscaling: {minReplicas: 1, maxReplicas: 2}, resources: {limits: {gpu: "1"}}, runners: [{name: r}]}}`,
		`{apiVersion: nvidia.com/v1alpha1, kind: DynamoGraphDeployment, metadata: {name: llm}, spec: {envs: ` + env + `, pvcs: [{name: cache, create: false}], services: {
  Frontend: {componentType: frontend, extraPodSpec: {mainContainer: {image: d}}},
  Worker: {componentType: worker, envFromSecret: keys, multinode: {nodeCount: 2}, volumeMounts: [{name: cache, mountPoint: /c}],
    extraPodSpec: {mainContainer: {image: d, command: [python3, -m, dynamo.vllm], args: [--model, a/b]}}}}}}`,
		`{apiVersion: tensorchord.ai/v2alpha1, kind: Inference, metadata: {name: llm}, spec: {name: llm, image: llm, port: 80, envVars: {A: b}, scaling: {min_replicas: 0, max_replicas: 2}}}`,
	} {
		if r := run(seed); len(r.Documents) == 0 {
			f.Fatalf("this seed reaches no document: %+v\n%s", r.Objects, seed)
		}
		f.Add(seed)
	}
	const secret = "hunter2"
	keys := manifest.File{Name: "keys.yaml", Data: []byte(
		"{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {password: " + secret + ", AWS_SECRET_ACCESS_KEY: " + secret + "}}")}
	f.Fuzz(func(t *testing.T, text string) {
		r := importer.Import(append(files(text), keys), "")
		checkSound(t, r)
		output := append(must(manifest.YAML(r)), must(json.Marshal(r.Objects))...)
		if !strings.Contains(text, secret) && bytes.Contains(output, []byte(secret)) {
			t.Errorf("a Secret's value is in:\n%s", output)
		}
	})
}
