package system

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/azure/azuretest"
	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
	"github.com/slipway-ml/slipway/internal/source/gcs/gcstest"
	"github.com/slipway-ml/slipway/internal/source/hub/hubtest"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// from is a service whose one model is as given.
func (y *yard) from(name string, model spec.Model) spec.ModelService {
	doc := y.doc(name, "unused")
	model.Name = "weights"
	doc.Spec.Models = []spec.Model{model}
	return doc
}

func TestOneOfTenFilesChanges(t *testing.T) {
	t.Parallel()
	bucket := s3test.New(t, s3test.Options{})
	y := newYardWith(t, bucket.Vars())
	for i := range 9 {
		bucket.Put(fmt.Sprintf("m/shard-%d.bin", i), sourcetest.Bytes(byte(i), 10_000))
	}
	bucket.Put("m/weights.json", rig.Weights(t, "first"))
	bucket.Put("m-hf/other.bin", []byte("not of this model"))
	doc := y.from("iris", spec.Model{URI: s3test.URI("m")})
	first := y.apply(0, doc)
	if m := first.Models[0]; m.Files != 10 || m.Verified != events.VerifiedChecksum || m.CheckedAgainst != "md5" {
		t.Errorf("the model is %+v", m)
	}

	changed := rig.Weights(t, "second")
	bucket.Put("m/weights.json", changed)
	plan := rig.Decode[api.Plan](t, y.Exits(0, "plan", "-f", y.file(doc), "-o", "json").Stdout)
	if m := plan.Models[0]; m.Bytes-m.StoredBytes != int64(len(changed)) || plan.Build {
		t.Errorf("the plan is %+v", plan)
	}
	before := bucket.BytesSent()
	second := y.apply(0, doc)
	rig.Answers(t, second.URL, "second")
	if fetched := bucket.BytesSent() - before; second.Revision != 2 || fetched != int64(len(changed)) {
		t.Errorf("revision %d fetched %d bytes, want only the %d of the changed file", second.Revision, fetched, len(changed))
	}
	if old, err := os.ReadFile(filepath.Join(y.tree(first.Models[0].Digest), "weights.json")); err != nil || !bytes.Equal(old, rig.Weights(t, "first")) {
		t.Errorf("the old tree has changed (%v)", err)
	}

	for _, model := range []spec.Model{{URI: s3test.URI("mistyped")}, {URI: s3test.URI("m"), Include: []string{"*.gguf"}}} {
		status := y.apply(1, y.from("typo", model))
		if plan := status.Stages[events.StagePlan]; plan.Reason != fault.SourceNotFound || !strings.Contains(plan.Message, model.URI) {
			t.Errorf("%+v ended in %+v", model, status.Stages)
		}
	}
	y.awaitServers(1)
}

func TestSeedingReadsExactlyWhatWasPinned(t *testing.T) {
	t.Parallel()
	for name, versioned := range map[string]bool{"with versions": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bucket := s3test.New(t, s3test.Options{Versioned: versioned})
			y := newYardWith(t, bucket.Vars(), "--scale", "seeder=0")
			y.submit(y.from("iris", spec.Model{URI: bucket.Put("m/weights.json", rig.Weights(t, "pinned"))}))
			y.Await("iris", "to be planned", func(s api.Status) bool { return s.Revision == 1 })
			bucket.Put("m/weights.json", rig.Weights(t, "sneaky"))
			y.Stop()
			y.Restart("--scale", "seeder=1")
			if versioned {
				rig.Answers(t, y.AwaitPhase("iris", api.PhaseReady).URL, "pinned")
			} else if status := y.AwaitPhase("iris", api.PhaseFailed); status.Reason != fault.SourceChanged {
				t.Errorf("it ended in %+v", status)
			}
		})
	}
}

func TestAHubModelInTheCacheLayoutBesideAnAdapter(t *testing.T) {
	t.Parallel()
	hub, bucket := hubtest.Start(t), s3test.New(t, s3test.Options{})
	vars := bucket.Vars()
	maps.Copy(vars, hub.Credentials("hf-token").Vars)
	y := newYardWith(t, vars, "--retry-for", "0s")
	commit := hub.Commit("acme/iris", "main", map[string][]byte{"weights.json": rig.Weights(t, "hub"), "big.bin": sourcetest.Bytes(1, 5000)})
	hub.Gate("acme/iris", "hf-token")

	doc := y.from("iris", spec.Model{URI: "hf://acme/iris", Layout: spec.LayoutHubCache})
	doc.Spec.Models = append(doc.Spec.Models, spec.Model{Name: "adapter", URI: bucket.Put("lora/adapter.bin", []byte("adapter"))})
	doc.Spec.Args = []string{"--model", "$(HF_HUB_CACHE)/models--acme--iris/snapshots/" + commit}
	bucket.OnDownload(buckettest.Corrupt)
	if status := y.apply(1, doc); status.Reason != fault.ChecksumMismatch || !strings.Contains(status.Message, "model adapter") {
		t.Errorf("the failing model is not named: %+v", status)
	}
	bucket.OnDownload(nil)
	status := y.Outcome(0, "replay", "iris")
	rig.Answers(t, status.URL, "hub")
	if m := status.Models[0]; m.Commit != commit || m.Verified != events.VerifiedChecksum {
		t.Errorf("the model is %+v", m)
	}

	// Access is withdrawn. The copies in this namespace's store and in another's are no way round that.
	hub.Gate("acme/iris", "another-token")
	for _, namespace := range []string{"default", "other"} {
		y.Exits(0, "upload", "-n", namespace, "-f", filepath.Join(rig.Example(t), "service.yaml"))
		status := y.Outcome(1, "apply", "-n", namespace, "-f", y.file(y.from("gated", spec.Model{URI: "hf://acme/iris"})))
		if status.Reason != fault.SourceDenied || !strings.Contains(status.Message, "acme/iris") || !strings.Contains(status.Message, "HF_TOKEN") {
			t.Errorf("in %s it ended in %+v", namespace, status)
		}
	}
}

func TestFilesAreKeptOnceWhicheverSourceTheyCameFrom(t *testing.T) {
	t.Parallel()
	bucket := s3test.New(t, s3test.Options{})
	y := newYardWith(t, bucket.Vars())
	uploaded := y.apply(0, y.uploaded)
	uri := bucket.Upload("m/weights.json", rig.Weights(t, "setosa"), s3test.Upload{Checksum: "sha256"})
	status := y.apply(0, y.from("other", spec.Model{URI: uri}))
	if status.Models[0].Digest != uploaded.Models[0].Digest || bucket.BytesSent() != 0 || !status.Stages[events.StageSeed].Cached {
		t.Errorf("%d bytes were fetched for %+v", bucket.BytesSent(), status.Models)
	}
}

func TestGoogleAndAzureServeAModel(t *testing.T) {
	t.Parallel()
	google, azure := gcstest.New(t, gcstest.Options{}), azuretest.New(t, azuretest.Options{})
	vars := google.Vars()
	maps.Copy(vars, azure.Vars())
	y := newYardWith(t, vars)
	google.Put("m/weights.json", rig.Weights(t, "google"))
	azure.Put("m/weights.json", rig.Weights(t, "azure"))
	rig.Answers(t, y.apply(0, y.from("google", spec.Model{URI: gcstest.URI("m")})).URL, "google")
	rig.Answers(t, y.apply(0, y.from("azure", spec.Model{URI: azuretest.URI("m/")})).URL, "azure")
}

func TestAnImageInThePlatformsRegistryServesAsAModel(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	info := y.Info()
	img, err := crane.Image(map[string][]byte{"models/weights.json": rig.Weights(t, "image"), "etc/motd": []byte("not of the model")})
	login := crane.WithAuth(&authn.Basic{Username: "slipway", Password: info.Token})
	if err = errors.Join(err, crane.Push(img, info.Registry+"/default/weights:1", login), crane.Push(img, info.Registry+"/other/weights:1", login)); err != nil {
		t.Fatal(err)
	}
	status := y.apply(0, y.from("iris", spec.Model{URI: "oci://" + info.Registry + "/default/weights:1"}))
	rig.Answers(t, status.URL, "image")
	if m := status.Models[0]; m.Files != 1 || !strings.HasPrefix(m.Commit, "sha256:") {
		t.Errorf("the model is %+v", m)
	}
	if status := y.apply(2, y.from("iris", spec.Model{URI: "oci://" + info.Registry + "/other/weights:1"})); status.Reason != fault.Forbidden {
		t.Errorf("another namespace's image ended in %+v", status)
	}
}

func TestSecretsAppearNowhere(t *testing.T) {
	t.Parallel()
	const marker = "MARKER-of-a-secret"
	hub, bucket := hubtest.Start(t), s3test.New(t, s3test.Options{})
	vars := bucket.Vars()
	maps.Copy(vars, hub.Credentials(marker).Vars)
	vars["AWS_SECRET_ACCESS_KEY"], vars["AWS_SESSION_TOKEN"], vars["SLIPWAY_LOG_LEVEL"] = marker, marker, "debug"
	y := newYardWith(t, vars, "--retry-for", "0s")
	hub.Commit("acme/iris", "main", map[string][]byte{"big.bin": sourcetest.Bytes(1, 5000)})
	hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet && strings.Contains(r.URL.RawQuery, hubtest.Signature) {
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
	bucket.OnDownload(buckettest.Status(http.StatusInternalServerError, ""))

	var shown strings.Builder
	for name, uri := range map[string]string{"hub": "hf://acme/iris", "bucket": bucket.Put("m/a.bin", []byte("a"))} {
		failure := y.Exits(1, "apply", "-f", y.file(y.from(name, spec.Model{URI: uri})))
		if !strings.Contains(failure.Stderr, string(fault.SourceUnavailable)) {
			t.Errorf("no error was forced: %s", failure)
		}
		fmt.Fprint(&shown, failure)
		for _, look := range [][]string{{"status"}, {"events"}, {"logs", "--stage", "plan"}, {"logs", "--stage", "seed"}} {
			fmt.Fprint(&shown, y.Exits(0, append(look, name, "-o", "json")...))
		}
	}
	y.Stop()
	places := map[string][]byte{"the CLI's output": []byte(shown.String()), "dev's output": []byte(y.Output())}
	err := filepath.WalkDir(y.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			places[path], err = os.ReadFile(path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	var sawRecord bool
	for place, content := range places {
		sawRecord = sawRecord || strings.Contains(place, "etcd") && bytes.Contains(content, []byte("hf://acme/iris"))
		for _, secret := range []string{marker, hubtest.Signature} {
			if bytes.Contains(content, []byte(secret)) {
				t.Errorf("%s holds %s", place, secret)
			}
		}
	}
	if !sawRecord {
		t.Error("the search did not reach etcd's data")
	}
}
