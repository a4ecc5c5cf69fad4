package local

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source/file"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

func TestMain(m *testing.M) {
	switch os.Getenv("ROLE") {
	case "server":
		modelServer()
	case "deployer":
		deployer()
	default:
		m.Run()
	}
}

// fixture is one service, with a real registry and store behind it.
type fixture struct {
	*testing.T
	*Target
	ref     events.Ref
	image   *revision.Image
	changes chan struct{}
	// fault names a file that a revision can misbehave by. It does not exist at first.
	fault string
}

func newClient(cfg config.Config) RegistryFor {
	client := must(registry.New(cfg.Registry, netguard.Open()))
	return func(context.Context, *revision.Revision) (*registry.Client, error) { return client, nil }
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	cfg := config.Default()
	cfg.DataDir, cfg.Registry = t.TempDir(), testkit.Registry(t)
	t.Cleanup(func() { must(0, removeTree(cfg.DataDir)) }) // The store's trees are read-only.
	f := &fixture{T: t, ref: events.ModelService("team", "iris"), fault: filepath.Join(t.TempDir(), "fault")}
	f.start(cfg)
	// The script keeps the image small, and is run from its layer like any other program.
	f.image = f.push(v1.Config{
		WorkingDir: "/app", Entrypoint: []string{"/app/server.sh"}, Cmd: []string{"from-image"},
		Env: []string{"ROLE=server", "FROM_IMAGE=/app/lib", "OVERRIDDEN=image"},
	}, map[string]string{
		"app/server.sh": "#!/bin/sh\nexec '" + must(os.Executable()) + "' \"$@\"\n",
		"app/note.txt":  "as built",
	})
	return f
}

func (f *fixture) start(cfg config.Config) {
	changes := make(chan struct{}, 1)
	f.Target, f.changes = New(cfg, newClient(cfg), zerolog.Nop()), changes
	must(0, f.Start(f.Context(), func(events.Ref) {
		select {
		case changes <- struct{}{}:
		default:
		}
	}))
	f.Cleanup(f.Close)
}

// another returns a second deployer on the same disk.
func (f *fixture) another() *fixture {
	other := *f
	other.start(f.cfg)
	return &other
}

// push makes an image in which all but the .txt files are executable.
func (f *fixture) push(cfg v1.Config, files map[string]string) *revision.Image {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: path, Mode: 0o755, Size: int64(len(files[path]))}
		if strings.HasSuffix(path, ".txt") {
			header.Mode = 0o644
		}
		must(0, w.WriteHeader(header))
		must(io.WriteString(w, files[path]))
	}
	must(0, w.Close())
	layer := must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }))
	img := must(mutate.Config(must(mutate.AppendLayers(empty.Image, layer)), cfg))
	ref := must(f.registryFor(f.Context(), nil)).Repository(f.ref) + "@" + must(img.Digest()).String()
	auth := &authn.Basic{Username: f.cfg.Registry.Username, Password: f.cfg.Registry.Password}
	must(0, remote.Write(must(name.ParseReference(ref, name.Insecure)), img, remote.WithAuth(auth)))
	return &revision.Image{Ref: ref}
}

func (f *fixture) seed(weights string) string {
	dir := f.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "weights.txt"), []byte(weights), 0o644))
	engine := transfer.Engine{Source: file.New([]string{"/"}, 10), IdleTimeout: time.Minute, Limits: f.cfg.Limits}
	request := transfer.Request{URI: "file://" + dir, Listing: must(engine.Source.Resolve(f.Context(), "file://"+dir))}
	return must(engine.Seed(f.Context(), must(store.Open(f.cfg.StoreDir(f.ref.Namespace))), request)).Digest
}

// revision returns one that serves the given weights.
func (f *fixture) revision(number int, weights string, replicas int32, env ...string) *revision.Revision {
	rev := &revision.Revision{
		Ref: f.ref, Number: number, Image: f.image,
		Models: []revision.Model{{Name: "my-weights", Digest: f.seed(weights)}},
	}
	rev.Document.Spec = spec.ServiceSpec{Replicas: &replicas, ReadyPath: "/ready", Models: []spec.Model{{Name: "my-weights"}}}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		rev.Document.Spec.Env = append(rev.Document.Spec.Env, corev1.EnvVar{Name: name, Value: value})
	}
	return rev
}

func (f *fixture) goal(rev, serving *revision.Revision) target.Goal {
	goal := target.Goal{Ref: f.ref, Revision: rev, Serving: serving}
	if rev != nil {
		goal.Order.Newest = rev.Number
	}
	return goal
}

// until syncs only when the target asks for it, as the deployer does.
func (f *fixture) until(goal target.Goal, done func(target.Report) bool) target.Report {
	f.Helper()
	for deadline := time.After(time.Minute); ; {
		report := must(f.Sync(f.Context(), goal))
		if done(report) {
			return report
		}
		var recheck <-chan time.Time
		if report.Recheck > 0 {
			recheck = time.After(report.Recheck)
		}
		select {
		case <-f.changes:
		case <-recheck:
		case <-deadline:
			f.Fatalf("the last report was %+v", report)
		}
	}
}

func ready(r target.Report) bool { return r.Ready }

func failed(r target.Report) bool { return r.Problem != nil && r.Problem.Kind == fault.KindPermanent }

func says(text string) func(target.Report) bool {
	return func(r target.Report) bool { return r.Problem != nil && strings.Contains(r.Problem.Error(), text) }
}

// deploy rolls rev out and returns the service's URL.
func (f *fixture) deploy(rev, serving *revision.Revision) string {
	f.Helper()
	must(0, f.Prepare(f.Context(), rev))
	return f.until(f.goal(rev, serving), ready).URL
}

func (f *fixture) setFault(on bool) {
	if on {
		must(0, os.WriteFile(f.fault, nil, 0o644))
	} else {
		must(0, os.Remove(f.fault))
	}
}

func tryAsk(url string) (answer, error) {
	var a answer
	response, err := http.Post(url, "text/plain", strings.NewReader("question"))
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || json.Unmarshal(body, &a) != nil || a.Body != "question" {
		return a, fmt.Errorf("%s: %s", response.Status, body)
	}
	return a, nil
}

func (f *fixture) ask(url string) answer {
	f.Helper()
	a, err := tryAsk(url)
	if err != nil {
		f.Fatal(err)
	}
	return a
}

// pids asks often enough to meet every replica.
func (f *fixture) pids(url string) []int {
	f.Helper()
	seen := map[int]bool{}
	for range 6 {
		seen[f.ask(url).PID] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func (f *fixture) wantStopped(a answer) {
	f.Helper()
	testkit.Eventually(f, "the replica to stop", func() error {
		conn, err := net.Dial("tcp", "127.0.0.1:"+a.Port)
		if err != nil {
			return nil
		}
		conn.Close()
		return errors.New("it still listens")
	})
}

func envMap(environ []string) map[string]string {
	env := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}
