//go:build e2e && e2efull

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/snapshot/git/gittest"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

func (s *space) withDaemon(d *daemon) *harness {
	return s.serveWith(fmt.Sprintf("build: {daemon: {address: %q}}", d.address), "")
}

func TestADaemonKeepsNamespacesApart(t *testing.T) {
	s := newSpace(t)
	h := s.withDaemon(startBuildKit(t))
	other := *h
	other.space = openSpace(t)

	const text = `FROM BASE
RUN --mount=type=secret,id=token cp /run/secrets/token /fetched
RUN --mount=type=cache,target=/cache cat /fetched >>/cache/all && cp /cache/all /cached
`
	var private string
	for _, team := range []*harness{h, &other} {
		team.create(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {token: of-%s}}`, team.ref.Namespace)
		status := team.builds(text, "secrets: [{id: token, secret: keys}], args: {BUILDKIT_CACHE_MOUNT_NS: same, BUILDKIT_SANDBOX_HOSTNAME: same}")
		if want := "of-" + team.ref.Namespace; fileIn(status, "fetched") != want || fileIn(status, "cached") != want {
			t.Errorf("%s got %q from a step, and %q from a cache mount", team.ref.Namespace, fileIn(status, "fetched"), fileIn(status, "cached"))
		}
		private = status.Image
	}

	base := pushImage(h.ref.Namespace+"/base", v1.Config{OnBuild: []string{"COPY --from=" + private + " /fetched /taken"}}, imageFiles{})
	h.failsToBuild("FROM "+base+"\n", "", fault.Forbidden, "not pinned", other.ref.Namespace)
	h.failsToBuild("# syntax="+base+"\nFROM BASE\n", "", fault.Forbidden, "docker/dockerfile")
	h.failsToBuild("FROM BASE\nADD "+gittest.Start(t, rig.Host()).URL+" /code\n", "", fault.Forbidden, "git repository", "build.context")
}

func TestADaemonThatGoesAwayIsWaitedFor(t *testing.T) {
	s := newSpace(t)
	d := startBuildKit(t)
	h := s.withDaemon(d)
	_, release := h.holdBuild("")
	d.stop()
	if stage := h.AwaitPhase("iris", api.PhaseFailed, "-n", h.ref.Namespace).Stages[events.StageBuild]; stage.Reason != fault.EngineUnavailable || stage.Attempts < 2 {
		t.Errorf("the build: %+v", stage)
	}
	release()
	d.start()
	h.outcome(0, "replay", "iris")
	h.failsToBuild("FROM BASE\nRUN sh -c 'kill -9 $$' || exit $?\n", "", fault.OutOfMemory, "Dockerfile:2", "memory limit of the BuildKit daemon")
}

func TestTheLocalTargetBuildsWithADaemonOverTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cert, key := certificate(t, "127.0.0.1")
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := "tcp://" + free.Addr().String()
	must(0, free.Close())
	startBuildKit(t, "--addr", address, "--tlscacert", cert, "--tlscert", cert, "--tlskey", key)

	// The registry of `slipway dev` wants its password.
	dev := rig.StartDevWith(t, map[string]string{"TOKEN": "from-the-environment"}, "--config", rig.WriteFile(t, filepath.Join(dir, "config.yaml"),
		fmt.Sprintf("{build: {daemon: {address: %q, tls: {caFile: %q, certFile: %[2]q, keyFile: %q}}}, registry: {plainHosts: [%q]}}",
			address, cert, key, os.Getenv("E2E_REGISTRY"))))
	example := rig.Example(t)
	rig.WriteFile(t, filepath.Join(example, "build", "Dockerfile"), "FROM "+busybox()+` AS check
RUN --mount=type=secret,id=TOKEN grep -c environment /run/secrets/TOKEN >/checked
FROM scratch
COPY --from=check /checked /app/
COPY server /app/
ENTRYPOINT ["/app/server"]
`)
	status := dev.Outcome(0, "apply", "-f", rig.WriteFile(t, filepath.Join(example, "service.yaml"), fmt.Sprintf(`
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris}
spec:
  build: {context: ./build, dockerfile: Dockerfile, engine: %s, secrets: [{id: TOKEN, secret: keys}]}
  args: ["--model", "$(MODEL_DIR)"]
  readyPath: /v2/health/ready
  models: [{name: weights, uri: ./model}]
`, spec.EngineDaemon)))
	rig.Answers(t, status.URL, "setosa")
}
