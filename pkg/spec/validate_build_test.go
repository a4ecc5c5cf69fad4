package spec_test

import (
	"strings"
	"testing"
)

const remoteContext = "context: 'https://example.com/app.git#main:server', "

func TestInvalidBuilds(t *testing.T) {
	dockerfile := func(fields string) string {
		return "build: {" + remoteContext + "dockerfile: Dockerfile, " + fields + "}"
	}
	python := func(fields string) string {
		return "command: [python], build: {" + remoteContext + "python: {" + fields + "}}"
	}
	for fields, want := range map[string]string{
		"build: {dockerfile: Dockerfile}":                            ".build.context: is needed",
		"build: {" + remoteContext + "dockerfile: ../Dockerfile}":    ".build.dockerfile: must be the path of a file inside",
		"build: {" + remoteContext + "dockerfile: /Dockerfile}":      ".build.dockerfile: must be the path of a file inside",
		"build: {context: 'git@example.com:a/b.git', dockerfile: D}": ".build.context: is an SSH address",
		"build: {" + remoteContext + "python: {}}":                   ".command: is needed with python",
		"build: {bento: ./iris}":                                     ".build.bento: must be NAME:VERSION",
		"build: {bento: iris}":                                       ".build.bento: must be NAME:VERSION",
		"build: {base: b, args: {A: b}}":                             ".build.args: is for a build that runs steps",
		"build: {bento: 'a:1', target: t}":                           ".build.target: is for build.dockerfile",
		"build: {external: k, force: true}":                          ".build.force: does nothing",
		"build: {bento: 'a:1'}, env: [{name: PORT, value: '8080'}]":  ".env[0].name: PORT is set by Slipway, to the Bento's port",

		"image: a, models: [{name: m}]":                                 ".models[0]: needs exactly one of uri and external",
		"image: a, models: [{name: m, external: k, compression: gzip}]": ".models[0].compression: is for the deliveries bake and image",

		python("version: 2.7"):                    ".build.python.version:",
		python("version: '3.12; rm'"):             ".build.python.version:",
		python("systemPackages: ['-o', ffmpeg]"):  ".build.python.systemPackages[0]:",
		python("systemPackages: ['git ffmpeg']"):  ".build.python.systemPackages[0]:",
		python(`requirements: 'deps\\prod.txt'`):  ".build.python.requirements:",
		dockerfile("modelDelivery: bake"):         ".build.modelDelivery: is for build.bento",
		dockerfile("engine: docker"):              ".build.engine: must be buildkit-daemon, buildkit, buildkit-rootless or kaniko",
		dockerfile("compression: zstd"):           ".build.compression: must be gzip or estargz",
		dockerfile("timeout: 0s"):                 ".build.timeout: must be more than 0",
		dockerfile("args: [A=b]"):                 ".build.args: must be a mapping",
		dockerfile("args: {'A=b': c}"):            "the name must be letters",
		dockerfile("secrets: [{id: a}]"):          ".build.secrets[0].secret: is missing",
		dockerfile("secrets: [{id: ../a}]"):       ".build.secrets[0].id: must be",
		dockerfile("push: {secret: s}"):           ".build.push.repository: is missing",
		dockerfile("job: {labels: {a: 'b c'}}"):   ".build.job.labels.a:",
		dockerfile("job: {nodeselector: {a: b}}"): `the nearest known name is "nodeSelector"`,

		dockerfile("secrets: [{id: a, secret: s}, {id: a, secret: t}]"): ".build.secrets[1].id: duplicate",
		dockerfile("push: {repository: 'example.com/a:1'}"):             ".build.push.repository: must be HOST[:PORT]/PATH",
		dockerfile("push: {repository: team/app}"):                      ".build.push.repository: must be HOST[:PORT]/PATH",
		dockerfile("job: {resources: {limits: {gpu: 1}}}"):              ".build.job.resources.limits.gpu: unknown resource",
	} {
		if err := parseSpec(fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", fields, err, want)
		}
	}
}

func TestAPasswordInABuildIsRefusedAndNotRepeated(t *testing.T) {
	for _, fields := range []string{"args: {PIP_INDEX_URL: 'https://me:hunter2@example.com/simple'}", "push: {repository: 'me:hunter2@example.com/a'}"} {
		err := parseSpec("build: {bento: 'a:1', " + fields + "}")
		if err == nil || !strings.Contains(err.Error(), "holds a password") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", fields, err)
		}
	}
}

func TestValidBuilds(t *testing.T) {
	for _, fields := range []string{
		"deploy: false, command: [python], build: {" + remoteContext + "python: {}}",
		"command: [python], build: {" + remoteContext + "python: {version: 3.10, requirements: ./deps/prod.txt, systemPackages: [libstdc++6, 'ffmpeg=7:5.1.6-0']}}",
		"build: {bento: 'Iris_Classifier:latest', modelDelivery: bake}, models: [{name: iris, secret: s, compression: zstd}]",
		"build: {" + remoteContext + `dockerfile: docker/Dockerfile.gpu, target: run, args: {N: 1, EMPTY: ""}, secrets: [{id: pip.conf, secret: s}],
			engine: kaniko, cache: false, force: true, timeout: 2h, compression: estargz, push: {repository: "localhost:5000/a/b", secret: s, plainHTTP: true},
			job: {resources: {limits: {memory: 8Gi}}, env: [{name: MODEL_DIR, value: a}], tolerations: [{operator: Exists}]}}`,
	} {
		if err := parseSpec(strings.ReplaceAll(fields, "\n\t\t\t", " ")); err != nil {
			t.Errorf("%s: %v", fields, err)
		}
	}
}
