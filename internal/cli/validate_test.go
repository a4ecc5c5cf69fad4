package cli

import (
	"strings"
	"testing"
)

const withLocalPaths = `apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris, namespace: team-a}
spec:
  build: {context: ./server, base: scratch}
  command: [/app/server]
  models:
  - name: weights
    uri: weights.bin
`

func TestValidateReadsFilesDirectoriesAndStandardInput(t *testing.T) {
	isolate(t)
	write(t, "one.yaml", document("one")+"---\n# nothing\n---\n"+document("two"))
	write(t, "dir/b.yml", document("b"))
	write(t, "dir/a.json", `{"apiVersion": "slipway.dev/v1", "kind": "ModelService", "metadata": {"name": "a"}, "spec": {"image": "example.com/a"}}`)
	write(t, "dir/config.json", `{"layers": [{"kind": "dense"}]}`)
	write(t, "dir/notes.txt", "not read")
	write(t, "dir/below/c.yaml", document("c"))

	r := run(t, document("piped"), "validate", "-f", "one.yaml", "-f", "dir", "-f", "-").expect(t, exitDone, "Skipping dir/config.json")
	want := "one.yaml: one is valid\none.yaml: two is valid\ndir/a.json: a is valid\ndir/b.yml: b is valid\n<stdin>: piped is valid\n"
	if r.out != want {
		t.Errorf("got:\n%swant:\n%s", r.out, want)
	}
	r = run(t, document("piped"), "validate", "-f", "-", "-n", "team-a", "-o", "json").expect(t, exitDone)
	contains(t, r.out, `"namespace":"team-a"`, `"name":"piped"`)
}

func TestValidateNamesTheFileAndLineOfEveryProblem(t *testing.T) {
	isolate(t)
	write(t, "typo.yaml", document("typo")+"  replica: 2\n")
	write(t, "twice.yaml", document("same")+"---\n---\n"+document("same"))
	write(t, "app/iris.yaml", withLocalPaths)
	write(t, "app/server", "a file")

	r := run(t, "", "validate", "-n", "team-b", "-f", "typo.yaml", "-f", "twice.yaml", "-f", "app").expect(t, exitBadInput,
		"typo.yaml:7: spec.replica", "replicas",
		"twice.yaml:12: ModelService team-b/same appears twice; it is also at twice.yaml:4",
		`app/iris.yaml:3: metadata.namespace: "team-a" disagrees with -n team-b`,
		"app/iris.yaml:5: spec.build.context", "is not a directory",
		"app/iris.yaml:9: spec.models[0].uri", "app/weights.bin: no such file")
	if r.out != "" {
		t.Errorf("stdout has %q", r.out)
	}
}

func TestLocalPathsStartAtTheDocumentsFile(t *testing.T) {
	isolate(t)
	write(t, "app/iris.yaml", withLocalPaths)
	write(t, "app/server/main", "code")
	write(t, "app/weights.bin", "weights")
	run(t, "", "validate", "-f", "app/iris.yaml").expect(t, exitDone)
	run(t, withLocalPaths, "validate", "-f", "-").expect(t, exitBadInput, "<stdin>:5")
	t.Chdir("app")
	run(t, withLocalPaths, "validate", "-f", "-").expect(t, exitDone)
}

func TestValidateRefusesInputWithNoDocument(t *testing.T) {
	isolate(t)
	write(t, "empty.yaml", "# later\n")
	write(t, "other/values.yaml", "replicas: 2\n")
	write(t, "broken/iris.yaml", "kind: ModelService\nspec: [\n")
	run(t, "", "validate", "-f", "empty.yaml").expect(t, exitBadInput, "no document")
	run(t, "", "validate", "-f", "other").expect(t, exitBadInput, "other: no .yaml")
	run(t, "", "validate", "-f", "broken").expect(t, exitBadInput, "broken/iris.yaml:")
	run(t, "", "validate", "-f", "absent.yaml").expect(t, exitBadInput, "absent.yaml: no such file")
	run(t, document("a"), "validate", "-f", "-", "-f", "-").expect(t, exitBadInput, "only once")
	run(t, document("a")+"  args: ["+strings.Repeat("x", 300<<10)+"]\n", "validate", "-f", "-").expect(t, exitBadInput, "limits.documentBytes")
}
