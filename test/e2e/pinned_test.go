//go:build e2e && e2efull

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// Unpinned, each engine refuses some of this, or pulls what does not exist.
var awkwardDockerfile = strings.Join([]string{
	"\ufeff# syntax=docker/dockerfile:1",
	"# escape=`",
	"ARG FROM_HERE=REGISTRY",
	"FROM REGISTRY/absent AS unused",
	"COPY --from=REGISTRY/absent / /",
	"FROM --platform=$BUILDPLATFORM `",
	"  ${FROM_HERE}/busybox AS On-" + runtime.GOARCH,
	"RUN echo made >/made",
	"FROM On-${TARGETARCH}",
	"COPY --from=REGISTRY/pinned-note /note /note",
	"COPY --from=1 /made /copied",
	"",
}, "\r\n")

func TestEveryEngineReadsAPinnedDockerfileAlike(t *testing.T) {
	note := imageFiles{}
	note.text("note", "noted")
	pushImage("pinned-note", v1.Config{}, note)
	for _, engine := range []spec.Engine{spec.EngineDaemon, spec.EngineKaniko} {
		t.Run(string(engine), func(t *testing.T) {
			h, dir := newSpace(t).withEngine(engine, ""), t.TempDir()
			rig.WriteFile(t, filepath.Join(dir, "Dockerfile"), strings.ReplaceAll(awkwardDockerfile, "REGISTRY", os.Getenv("E2E_REGISTRY")))
			file := rig.WriteFile(t, filepath.Join(dir, "service.yaml"),
				"{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: iris}, spec: {deploy: false, build: {context: ., dockerfile: Dockerfile}}}")
			files := filesOf(pullImage(h.outcome(0, "apply", "-f", file).Image))
			if got := string(files["note"].data) + " " + string(files["copied"].data); got != "noted made\n" {
				t.Errorf("the image holds %q", got)
			}
		})
	}
}
