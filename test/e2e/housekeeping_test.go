//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/distribution/distribution/v3/registry/storage"
	"github.com/distribution/distribution/v3/registry/storage/driver/filesystem"
	"github.com/sirupsen/logrus"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// laptop is a `slipway dev` with the local target and a registry of its own.
type laptop struct {
	*rig.Dev
	t       *testing.T
	origin  *rig.Origin
	example string
}

func newLaptop(t *testing.T, vars map[string]string, args ...string) *laptop {
	return &laptop{Dev: rig.StartDevWith(t, vars, args...), t: t, origin: rig.StartOrigin(t, "127.0.0.1"), example: rig.Example(t)}
}

// upload returns the example's document as any door takes it, with another model.
func (y *laptop) upload(name, modelURI string) spec.ModelService {
	text := strings.NewReplacer("name: iris", "name: "+name, "./model", modelURI).Replace(string(must(os.ReadFile(filepath.Join(y.example, "service.yaml")))))
	file := rig.WriteFile(y.t, filepath.Join(y.example, "changed.yaml"), text)
	return rig.Decode[spec.ModelService](y.t, y.Exits(0, "upload", "-f", file, "-o", "json").Stdout)
}

// doc gives the answer with weights from the origin, and uploadedDoc with uploaded ones.
func (y *laptop) doc(name, answer string) spec.ModelService {
	return y.upload(name, y.origin.Put("/"+answer+"/weights.json", rig.Weights(y.t, answer)))
}

func (y *laptop) uploadedDoc(answer string) spec.ModelService {
	rig.WriteFile(y.t, filepath.Join(y.example, answer, "weights.json"), rig.Weights(y.t, answer))
	return y.upload("iris", "./"+answer)
}

func (y *laptop) apply(code int, doc spec.ModelService, flags ...string) api.Status {
	y.t.Helper()
	return y.Outcome(code, append([]string{"apply", "-f", rig.WriteFile(y.t, filepath.Join(y.example, "sent.json"), must(json.Marshal(doc)))}, flags...)...)
}

func (y *laptop) history() []api.Status {
	return rig.Decode[[]api.Status](y.t, y.Exits(0, "history", "iris", "-o", "json").Stdout)
}

func (y *laptop) hasUpload(doc spec.ModelService) bool {
	tag := strings.Replace(doc.Spec.Models[0].URI, "upload://sha256:", "listing-", 1)
	_, err := os.Stat(filepath.Join(y.Dir, "registry/docker/registry/v2/repositories/default/slipway_artifacts/_manifests/tags", tag))
	return err == nil
}

// collectGarbage is the registry's own, which must not run beside its writers.
func (y *laptop) collectGarbage() {
	driver := filesystem.New(filesystem.DriverParameters{RootDirectory: filepath.Join(y.Dir, "registry"), MaxThreads: 25})
	registry, err := storage.NewRegistry(y.t.Context(), driver)
	if logrus.SetOutput(io.Discard); err == nil {
		err = storage.MarkAndSweep(y.t.Context(), driver, registry, storage.GCOpts{Quiet: true})
	}
	if err != nil {
		y.t.Fatal(err)
	}
}

func TestWhatHousekeepingKeepsRollsBackWithNoOrigin(t *testing.T) {
	t.Parallel()
	y := newLaptop(t, nil, "--retry-for", "0s")
	docs := []spec.ModelService{y.uploadedDoc("one"), y.uploadedDoc("two"), y.uploadedDoc("three"), y.doc("iris", "four"), y.doc("iris", "five")}
	for _, doc := range docs {
		y.apply(0, doc)
	}
	y.Stop()
	y.Restart("--config", rig.WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), "retention: {every: 1s, revisions: 1s, uploads: 1s}"))
	testkit.Eventually(t, "two revisions and their uploads to expire", func() error {
		if n := len(y.history()); n != 3 || y.hasUpload(docs[0]) || y.hasUpload(docs[1]) {
			return fmt.Errorf("%d revisions are left", n)
		}
		return nil
	})
	for _, result := range []rig.Result{y.Exits(0, "history", "iris"), y.Exits(2, "rollback", "iris", "--to", "1"), y.Exits(2, "logs", "iris", "--stage", "seed", "--revision", "1")} {
		if !strings.Contains(result.Stderr, "expired") {
			t.Errorf("this does not say that a revision has expired: %s", result)
		}
	}

	// Its blobs are still there, so the second upload can be named again, and must then outlast them.
	y.Stop()
	y.Restart()
	docs[1].Metadata.Name = "late"
	y.apply(0, docs[1])
	y.Stop()
	y.collectGarbage()
	y.origin.Set(rig.Off)
	y.Restart()
	if !y.hasUpload(docs[1]) {
		t.Error("a revision depends on an upload that has expired")
	}
	y.apply(1, docs[0])
	rig.Answers(t, y.Outcome(0, "rollback", "iris", "--to", "4").URL, "four")
	// That has pushed the third out of the last three, so gc takes its tree, and only its upload can supply it.
	if collected := y.Exits(0, "gc", "-o", "json").Stdout; !strings.Contains(collected, y.history()[0].Models[0].Digest) {
		t.Fatalf("gc has left the third revision's tree: %s", collected)
	}
	rig.Answers(t, y.Outcome(0, "rollback", "iris", "--to", "3").URL, "three")
	rig.Answers(t, y.apply(0, y.uploadedDoc("one")).URL, "one")
}

func TestARestoreUnderRunningProcessesRunsNoLaterRequestAgain(t *testing.T) {
	t.Parallel()
	y := newLaptop(t, map[string]string{"SLIPWAY_ETCD_LEASE_TTL": "3s"})
	settings, file := filepath.Join(y.Dir, "generated.yaml"), filepath.Join(t.TempDir(), "record.tar.gz")
	y.apply(0, y.doc("iris", "first"))
	release := y.origin.Hold()
	y.apply(0, y.doc("unfinished", "unfinished"), "--no-wait")
	y.Await("unfinished", "to be in mid-download", func(api.Status) bool { return y.origin.Held() == 1 })
	y.Exits(0, "backup", file, "--config", settings)
	release()
	y.apply(0, y.doc("iris", "second"))
	pids := fmt.Sprint(y.Info().PIDs)

	whole := y.Exits(0, "backup", "-", "--config", settings).Stdout
	if result := y.Pipe(whole[:len(whole)-1], "restore", "-", "--replace", "--config", settings); result.Code != 2 {
		t.Errorf("a backup that is cut short gave %s", result)
	}
	y.Exits(2, "restore", file, "--config", settings)
	y.Exits(0, "restore", file, "--replace", "--config", settings)
	rig.Answers(t, y.AwaitPhase("unfinished", api.PhaseReady).URL, "unfinished")
	status := y.AwaitPhase("iris", api.PhaseReady)
	rig.Answers(t, status.URL, "first")
	if now := fmt.Sprint(y.Info().PIDs); status.Revision != 1 || len(y.Events("iris", events.RequestCreated)) > 0 || now != pids {
		t.Errorf("iris has revision %d, and the processes %s are now %s", status.Revision, pids, now)
	}
	rig.Answers(t, y.apply(0, y.doc("iris", "third")).URL, "third")
}
