//go:build e2e && linux

package bench

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// BenchmarkTakeover kills the one of two processes that holds a piece of work, and times how long until another holds it.
func BenchmarkTakeover(b *testing.B) {
	const limit, rounds = 15 * time.Second, 3
	origin := rig.StartOrigin(b, "127.0.0.1")
	// Each makes one stage's work last, until release is called.
	for _, c := range []struct {
		process, claims string
		prolong         func(dir string, doc *spec.ModelService) (release func())
	}{
		{"planner", "plan", func(dir string, doc *spec.ModelService) func() {
			var packed bytes.Buffer
			archive := tar.NewWriter(&packed)
			must(0, errors.Join(archive.AddFS(os.DirFS(filepath.Join(dir, "build"))), archive.Close()))
			doc.Spec.Build.Context = origin.Put("/context.tar", packed.Bytes())
			return origin.Hold()
		}},
		{"builder", "build", func(dir string, _ *spec.ModelService) func() {
			ballast := make([]byte, 64<<20)
			must(rand.Read(ballast))
			rig.WriteFile(b, filepath.Join(dir, "build", "ballast"), ballast)
			return func() {}
		}},
		{"seeder", "seed", func(_ string, doc *spec.ModelService) func() {
			doc.Spec.Models[0].URI = origin.Put("/weights.json", rig.Weights(b, "setosa"))
			return origin.Hold()
		}},
		{"deployer", "owners", func(dir string, doc *spec.ModelService) func() {
			doc.Spec.Command = []string{"sh", "-c", `until [ -e "$0" ]; do sleep 0.1; done; exec "$@"`, dir + "/open", "/app/server"}
			return func() { rig.WriteFile(b, dir+"/open", "") }
		}},
	} {
		var worst time.Duration
		for range rounds {
			dev, dir := rig.StartDev(b, "--scale", c.process+"=2"), rig.Example(b)
			doc, etcd := example(b, dev.CLI, "default"), etcdOf(b, dev)
			doc.Spec.Build.Context = filepath.Join(dir, "build")
			release := c.prolong(dir, &doc)
			dev.Exits(0, "apply", "--no-wait", "-f", copies(b, doc, "one", 1, nil))
			first := holder(b, etcd, c.claims, 0)
			must(0, syscall.Kill(first, syscall.SIGKILL))
			worst = max(worst, timed(func() { holder(b, etcd, c.claims, first) }))
			release()
			rig.Answers(b, dev.AwaitPhase("one-0", api.PhaseReady).URL, "setosa")
			dev.Stop()
		}
		row(b, "a "+c.process+" dies in mid-work, until another has it", seconds(worst), "the worst of three", "within "+seconds(limit), verdict(worst <= limit))
	}
}

// holder waits until some process but one holds a claim of the kind, and returns its pid.
func holder(b *testing.B, etcd *clientv3.Client, claims string, but int) (pid int) {
	testkit.Eventually(b, "a claim", func() error {
		for _, claim := range must(etcd.Get(b.Context(), "/slipway/claims/"+claims+"/", clientv3.WithPrefix())).Kvs {
			if pid = rig.Decode[struct{ Record struct{ PID int } }](b, claim.Value).Record.PID; pid != but {
				return nil
			}
		}
		return errors.New("there is none")
	})
	return pid
}
