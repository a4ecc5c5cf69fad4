//go:build e2e && e2efull

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-ml/slipway/internal/python/pythontest"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// reportingServer prints what it could import, and as whom, before it listens.
const reportingServer = `import getpass, http.server, os, pathlib, subprocess
import one, two, three, local
(pathlib.Path.home() / ".cache").mkdir()
script = subprocess.check_output("hello", text=True).strip()
print("report:", script, os.getuid(), getpass.getuser(), [v for v in os.environ if "PIP_" in v], pathlib.Path("/apt").read_text().split("\n")[1])
http.server.HTTPServer(("", int(os.environ["PORT"])), http.server.BaseHTTPRequestHandler).serve_forever()
`

func TestWhatPythonsStepsLeaveInAnImage(t *testing.T) {
	base := os.Getenv("E2E_REGISTRY") + "/python-with-apt:latest"
	image := pythontest.BaseImage(t, map[string]string{"/usr/bin/apt-get": "#!/bin/sh\necho \"$*\" >>/apt\n"})
	must(0, remote.Write(must(name.ParseReference(base, name.Insecure)), image))
	inBase := filesOf(image)

	for _, engine := range []spec.Engine{spec.EngineDaemon, spec.EngineKaniko} {
		t.Run(string(engine), func(t *testing.T) {
			h := newSpace(t).withEngine(engine, fmt.Sprintf("python: {image: %q}", base))
			// Each index takes its password, or its address, from another kind of secret.
			const password = "sesame-4242"
			var indexes []*pythontest.Index
			for _, module := range []string{"one", "two", "three"} {
				indexes = append(indexes, pythontest.StartIndex(t, rig.Host(), pythontest.Module(module, "1")))
				indexes[len(indexes)-1].RequireLogin("reader", password)
			}
			withLogin := func(i *pythontest.Index) string { return strings.Replace(i.URL, "//", "//reader:"+password+"@", 1) }
			h.create("{apiVersion: v1, kind: Secret, metadata: {name: pip}, stringData: {netrc: %q, pip.conf: %q, LINKS: %q}}",
				"machine "+rig.Host()+" login reader password "+password+"\n", "[global]\nextra-index-url = "+withLogin(indexes[1])+"\n", withLogin(indexes[2])+"three/")
			local := pythontest.Module("local", "1")
			local.Files["local.py"], local.Scripts = "def main(): print('hello')\n", map[string]string{"hello": "local:main"}
			dir := t.TempDir()
			write := func(name, text string) string { return rig.WriteFile(t, filepath.Join(dir, name), text) }
			write("app/wheels/"+local.FileName(), string(local.Bytes()))
			write("app/requirements.txt", "-f wheels\n-f ${LINKS}\none\ntwo\nthree\nlocal\n")
			write("app/server.py", reportingServer)
			file := write("service.yaml", fmt.Sprintf(`
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris}
spec:
  build:
    context: ./app
    python: {systemPackages: [libgomp1, "ffmpeg=7:5*"]}
    args: {PIP_INDEX_URL: %q, PIP_TRUSTED_HOST: %q}
    secrets: [{id: netrc, secret: pip}, {id: pip.conf, secret: pip}, {id: LINKS, secret: pip}]
  command: [python, server.py]
  podTemplate: {spec: {securityContext: {runAsUser: 1234}}}
`, indexes[0].URL, rig.Host()))

			built := pullImage(h.outcome(0, "apply", "-f", file).Image)
			contains(t, h.run(0, "logs", "iris"), "report: hello 1234 slipway [] install -y --no-install-recommends -- ffmpeg=7:5* libgomp1")
			wheels := 0
			for at, f := range filesOf(built) {
				if _, old := inBase[at]; bytes.Contains(f.data, []byte(password)) || !old && (strings.HasPrefix(at, "root/") || strings.HasPrefix(at, "tmp/") || strings.HasPrefix(at, "run/secrets")) {
					t.Errorf("the image holds %s", at)
				}
				if strings.HasSuffix(at, local.FileName()) {
					wheels += len(f.data) / len(local.Bytes())
				}
			}
			if said := string(must(built.RawConfigFile())) + h.run(0, "logs", "iris", "--stage", "build").Stdout; strings.Contains(said, password) || wheels != 1 {
				t.Errorf("the image has the wheel %d times; its config and log are %s", wheels, said)
			}

			t.Log("a project that is installed in place")
			project := pythontest.Package("one")
			for i := 0; i < len(project); i += 2 {
				write("app/"+project[i], project[i+1])
			}
			write("app/requirements.txt", "-e .\n")
			write("app/server.py", "import own, one, os\nprint('report:', own.__file__, os.path.exists('built'))\nimport http.server\nhttp.server.test(port=int(os.environ['PORT']))\n")
			h.outcome(0, "apply", "-f", file)
			contains(t, h.run(0, "logs", "iris"), "report: /app/src/own.py True")
		})
	}
}
