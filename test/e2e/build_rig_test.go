//go:build e2e && e2efull

package e2e

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/engine/buildkit"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// builderProgram is one that test/builders.sh installed.
func builderProgram(name string) string {
	if os.Getenv("E2E_BUILDERS") == "" {
		panic("E2E_BUILDERS is not set; see docs/contributing.md")
	}
	return filepath.Join(os.Getenv("E2E_BUILDERS"), name)
}

// withEngine starts Slipway with one engine set up. build holds further fields of the build settings, such as "args: {A: b}".
func (s *space) withEngine(engine spec.Engine, build string) *harness {
	s.t.Helper()
	return s.serveWith(fmt.Sprintf("build: {%s, %s}", engineSettings(s.t, engine), build), "")
}

// engineSettings starts a daemon, or pushes an engine's image, and returns the field of the build settings that sets it up.
func engineSettings(t testing.TB, engine spec.Engine) string {
	t.Helper()
	switch engine {
	case spec.EngineBuildKit:
		return fmt.Sprintf("buildkit: {image: %q}", buildKitImage())
	case spec.EngineRootless:
		return fmt.Sprintf("rootless: {image: %q}", rootlessImage())
	case spec.EngineKaniko:
		return fmt.Sprintf("kaniko: {image: %q}", kanikoImage())
	}
	return fmt.Sprintf("daemon: {address: %q}", startBuildKit(t).address)
}

// enforce has the namespace refuse any pod that a Pod Security level does.
func (s *space) enforce(level string) {
	must(s.cluster.Client.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Patch(s.t.Context(), s.ref.Namespace, "application/merge-patch+json",
		fmt.Appendf(nil, `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": %q}}}`, level), metav1.PatchOptions{}))
}

// daemon is a buildkitd of the test's own.
type daemon struct {
	t            testing.TB
	dir, address string
	flags        []string
	// stop kills it, and returns once it has ended.
	stop func()
}

// startBuildKit starts one that pulls from the cluster's registry, with further flags.
func startBuildKit(t testing.TB, flags ...string) *daemon {
	t.Helper()
	// The path of a socket must be short.
	d := &daemon{t: t, dir: must(os.MkdirTemp("", "buildkit-")), flags: flags}
	d.address = "unix://" + filepath.Join(d.dir, "socket")
	// Its steps' cgroups are children of the caller's, so the caller's memory limit still holds.
	cgroup := regexp.MustCompile(`(?m)(?::memory|^0:):(.*)`).FindSubmatch(must(os.ReadFile("/proc/self/cgroup")))[1]
	rig.WriteFile(t, filepath.Join(d.dir, "buildkitd.toml"),
		fmt.Sprintf("[worker.oci]\ndefaultCgroupParent = %q\n[registry.%q]\nhttp = true\n", cgroup, os.Getenv("E2E_REGISTRY")))
	t.Cleanup(func() {
		if log, _ := os.ReadFile(filepath.Join(d.dir, "log")); t.Failed() {
			t.Logf("buildkitd:\n%s", log[max(0, len(log)-2000):])
		}
		if err := os.RemoveAll(d.dir); err != nil {
			t.Error(err)
		}
	})
	d.start()
	return d
}

func (d *daemon) start() {
	d.t.Helper()
	cmd := exec.Command(builderProgram("buildkitd"), append([]string{
		"--addr", d.address, "--root", filepath.Join(d.dir, "state"), "--config", filepath.Join(d.dir, "buildkitd.toml"),
		"--otel-socket-path", filepath.Join(d.dir, "otel"), "--containerd-worker=false", "--cdi-disabled",
	}, d.flags...)...)
	log := must(os.Create(filepath.Join(d.dir, "log")))
	defer log.Close()
	// Its mounts and its steps end with it.
	cmd.Args = append([]string{"unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}, cmd.Args...)
	cmd.Path, cmd.Stdout, cmd.Stderr = must(exec.LookPath("unshare")), log, log
	if err := cmd.Start(); err != nil {
		d.t.Fatal(err)
	}
	d.stop = func() {
		_, _ = cmd.Process.Kill(), cmd.Wait() // It may have ended.
		testkit.Eventually(d.t, "buildkitd to end", func() error {
			if d.dial() == nil {
				return errors.New("it answers")
			}
			return nil
		})
	}
	d.t.Cleanup(d.stop)
	testkit.Eventually(d.t, "buildkitd to answer", d.dial)
}

func (d *daemon) dial() error {
	conn, err := buildkit.Dial(context.Background(), d.address, nil)
	if err != nil {
		return err
	}
	return conn.Close()
}

// These are laid out as the projects' own images are, from programs on this machine.
var (
	buildKitImage = sync.OnceValue(func() string {
		return pushImage("buildkit", v1.Config{Env: []string{"PATH=/usr/bin"}}, buildKitFiles())
	})
	rootlessImage = sync.OnceValue(func() string {
		files := buildKitFiles()
		files.program("usr/bin/rootlesskit", builderProgram("rootlesskit"))
		// If they were setuid, as in Debian, they would need CAP_SYS_ADMIN. This is cap_setuid,cap_setgid=ep.
		capabilities := map[string]string{"SCHILY.xattr.security.capability": "\x01\x00\x00\x02\xc0" + strings.Repeat("\x00", 15)}
		for _, helper := range []string{"newuidmap", "newgidmap"} {
			files.program("usr/bin/"+helper, builderProgram(helper))
			files["usr/bin/"+helper] = imageFile{tar.Header{Mode: 0o755, PAXRecords: capabilities}, files["usr/bin/"+helper].data}
		}
		files.text("etc/passwd", "root:x:0:0::/root:\nuser:x:1000:1000::/home/user:\n")
		files.text("etc/subuid", "user:100000:65536\n")
		files.text("etc/subgid", "user:100000:65536\n")
		for _, dir := range []string{"run/user/1000", "home/user", "home/user/.local", "home/user/.local/tmp"} {
			files[dir] = imageFile{Header: tar.Header{Typeflag: tar.TypeDir, Mode: 0o755, Uid: 1000, Gid: 1000}}
		}
		return pushImage("rootless", v1.Config{User: "1000:1000", Env: []string{
			"PATH=/usr/bin", "HOME=/home/user", "USER=user", "XDG_RUNTIME_DIR=/run/user/1000", "TMPDIR=/home/user/.local/tmp",
		}}, files)
	})
	kanikoImage = sync.OnceValue(func() string {
		files := imageFiles{}
		files.program("kaniko/executor", builderProgram("kaniko-executor"))
		return pushImage("kaniko", v1.Config{WorkingDir: "/workspace", Env: []string{
			"PATH=/usr/local/bin:/kaniko", "HOME=/root", "USER=root", "SSL_CERT_DIR=/kaniko/ssl/certs", "DOCKER_CONFIG=/kaniko/.docker/",
		}}, files)
	})
)

func buildKitFiles() imageFiles {
	files := imageFiles{"tmp": {Header: tar.Header{Typeflag: tar.TypeDir, Mode: 0o1777}}}
	files.program("usr/bin/buildkitd", builderProgram("buildkitd"))
	files.program("usr/bin/buildkit-runc", must(exec.LookPath("runc")))
	return files
}

// imageFiles is a layer, by path.
type imageFiles map[string]imageFile

type imageFile struct {
	tar.Header
	data []byte
}

func (f imageFiles) text(at, text string) { f[at] = imageFile{tar.Header{Mode: 0o644}, []byte(text)} }

// program adds one of this machine's with the libraries that it needs.
func (f imageFiles) program(at, from string) {
	f[at] = imageFile{tar.Header{Mode: 0o755}, must(os.ReadFile(from))}
	needs, _ := exec.Command("ldd", from).Output() // It fails for a static program.
	for _, found := range regexp.MustCompile(`(=> )?(/\S+) \(`).FindAllStringSubmatch(string(needs), -1) {
		at := found[2][1:] // The loader must be where it is here.
		if found[1] != "" {
			at = "usr/lib/" + path.Base(at)
		}
		f[at] = imageFile{tar.Header{Mode: 0o755}, must(os.ReadFile(found[2]))}
	}
}

// pushImage returns REPOSITORY@DIGEST of an image with one uncompressed layer, which every namespace may read.
func pushImage(repository string, config v1.Config, files imageFiles) string {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, at := range slices.Sorted(maps.Keys(files)) {
		header := files[at].Header
		header.Name, header.Size = at, int64(len(files[at].data))
		must(0, w.WriteHeader(&header))
		must(w.Write(files[at].data))
	}
	must(0, w.Close())
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image = must(mutate.ConfigFile(image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}}))
	image = must(mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.OCIUncompressedLayer)))
	repository = os.Getenv("E2E_REGISTRY") + "/" + repository
	must(0, remote.Write(must(name.ParseReference(repository, name.Insecure)), image))
	return repository + "@" + must(image.Digest()).String()
}

// pullImage reads from the cluster's registry.
func pullImage(ref string) v1.Image {
	return must(remote.Image(must(name.ParseReference(ref, name.Insecure))))
}

// filesOf returns all that any layer of an image holds, even if a later one deletes it.
func filesOf(image v1.Image) imageFiles {
	files := imageFiles{}
	for _, layer := range must(image.Layers()) {
		body := must(layer.Uncompressed())
		for r := tar.NewReader(body); ; {
			header, err := r.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			at := strings.Trim(path.Clean(must(header, err).Name), "/")
			files[at] = imageFile{*header, append(files[at].data, must(io.ReadAll(r))...)}
		}
		must(0, body.Close())
	}
	return files
}
