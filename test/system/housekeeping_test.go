package system

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/distribution/distribution/v3/registry/storage"
	"github.com/distribution/distribution/v3/registry/storage/driver/filesystem"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// uploadedDoc is the service iris, with weights that have been uploaded.
func (y *yard) uploadedDoc(answer string) spec.ModelService {
	doc := y.doc("iris", answer)
	doc.Spec.Models[0].URI = filepath.Dir(rig.WriteFile(y.t, filepath.Join(y.t.TempDir(), "weights.json"), rig.Weights(y.t, answer)))
	return rig.Decode[spec.ModelService](y.t, y.Exits(0, "upload", "-f", y.file(doc), "-o", "json").Stdout)
}

func (y *yard) hasUpload(doc spec.ModelService) bool {
	tag := strings.Replace(doc.Spec.Models[0].URI, "upload://sha256:", "listing-", 1)
	_, err := os.Stat(filepath.Join(y.Dir, "registry/docker/registry/v2/repositories/default/slipway_artifacts/_manifests/tags", tag))
	return err == nil
}

// collectGarbage is the registry's own, which must not run beside its writers.
func (y *yard) collectGarbage() {
	driver := filesystem.New(filesystem.DriverParameters{RootDirectory: filepath.Join(y.Dir, "registry"), MaxThreads: 25})
	registry, err := storage.NewRegistry(y.t.Context(), driver)
	if err == nil {
		err = storage.MarkAndSweep(y.t.Context(), driver, registry, storage.GCOpts{Quiet: true})
	}
	if err != nil {
		y.t.Fatal(err)
	}
}

func TestWhatHousekeepingKeepsRollsBackWithNoOrigin(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--retry-for", "0s")
	docs := []spec.ModelService{y.uploadedDoc("one"), y.uploadedDoc("two"), y.uploadedDoc("three"), y.doc("iris", "four"), y.doc("iris", "five")}
	for _, doc := range docs {
		y.apply(0, doc)
	}
	y.Stop()
	y.Restart("--config", rig.WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), "retention: {every: 1s, revisions: 1s, uploads: 1s}"))
	testkit.Eventually(t, "two revisions and their uploads to expire", func() error {
		if n := len(y.history("iris")); n != 3 || y.hasUpload(docs[0]) || y.hasUpload(docs[1]) {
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
	if collected := y.gc(); !slices.Contains(collected.Trees, y.history("iris")[0].Models[0].Digest) {
		t.Fatalf("gc has left the third revision's tree: %+v", collected)
	}
	rig.Answers(t, y.Outcome(0, "rollback", "iris", "--to", "3").URL, "three")
	rig.Answers(t, y.apply(0, y.uploadedDoc("one")).URL, "one")
}

func TestARestoreUnderRunningProcessesRunsNoLaterRequestAgain(t *testing.T) {
	t.Parallel()
	y := newYardWith(t, map[string]string{"SLIPWAY_ETCD_LEASE_TTL": "3s"})
	settings, file := filepath.Join(y.Dir, "generated.yaml"), filepath.Join(t.TempDir(), "record.tar.gz")
	y.apply(0, y.doc("iris", "first"))
	release := y.origin.Hold()
	y.submit(y.doc("unfinished", "unfinished"))
	y.awaitHeld(1)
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
