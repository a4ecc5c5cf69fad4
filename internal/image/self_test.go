package image

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/revision"
)

func TestPushSelf(t *testing.T) {
	reg := rt.Start(t)
	bundle := t.TempDir() + "/ca.pem"
	check(t, os.WriteFile(bundle, []byte("authorities"), 0o600))
	t.Setenv("SSL_CERT_FILE", bundle)
	ref, err := PushSelf(t.Context(), reg.Client)
	if runtime.GOOS != "linux" {
		rt.WantFault(t, err, fault.KindPermanent, fault.Unsupported, "kubernetes.initImage")
		return
	}
	if err != nil || !strings.HasPrefix(ref, reg.Config.Address+"/slipway_system/init@sha256:") {
		t.Fatalf("got %s, %v", ref, err)
	}
	reg.Requests()
	again := rt.Must(PushSelf(t.Context(), reg.Client))
	if got := reg.Requests(); again != ref || got.Count("HEAD") != len(got) {
		t.Errorf("pushing again gave %s with %q", again, got)
	}

	got := members(t, rt.Must(rt.Must(remote.Image(rt.Must(name.NewDigest(ref)), reg.Auth())).Layers())[0])
	for _, want := range []string{"1777 tmp/", "755 slipway", "644 etc/ssl/certs/ca-certificates.crt"} {
		if !slices.Contains(got, want) {
			t.Errorf("no %q in %q", want, got)
		}
	}
	shared := reg.Config
	shared.Shared = []string{"slipway_system"}
	unpacked := rt.Must(Unpack(t.Context(), rt.NewClient(t, shared), "a", revision.Image{Ref: ref}, t.TempDir()))
	if !bytes.Equal(rt.Must(os.ReadFile(unpacked.Root+unpacked.Config.Entrypoint[0])), rt.Must(os.ReadFile("/proc/self/exe"))) {
		t.Error("the entrypoint is not this executable")
	}
	if unpacked.Config.User != "65532:65532" {
		t.Errorf("user %q", unpacked.Config.User)
	}
}

// The shell stands in for a dynamically linked slipway.
func TestDynamicProgramRunsOnTheImagesLibraries(t *testing.T) {
	shell, err := inspect("/bin/sh")
	if runtime.GOOS != "linux" || err != nil || shell.interpreter == "" {
		t.Skip("needs a dynamically linked /bin/sh on Linux")
	}
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", "echo started; read line")
	stdin, stdout := rt.Must(cmd.StdinPipe()), rt.Must(cmd.StdoutPipe())
	check(t, cmd.Start())
	rt.Must(bufio.NewReader(stdout).ReadString('\n'))
	img, err := programImage("/bin/sh", fmt.Sprintf("/proc/%d/maps", cmd.Process.Pid))
	rt.Must(io.WriteString(stdin, "\n"))
	check(t, cmd.Wait())
	check(t, err)

	reg := rt.Start(t)
	ref := rt.Must(reg.Client.Push(t.Context(), reg.Config.Address+"/a/shell", img, registry.PushOptions{}))
	unpacked := rt.Must(Unpack(t.Context(), reg.Client, "a", revision.Image{Ref: ref}, t.TempDir()))
	if !slices.Contains(unpacked.Config.Env, "LD_LIBRARY_PATH="+libraryDir) {
		t.Errorf("env %q", unpacked.Config.Env)
	}
	root := unpacked.Root
	run := exec.CommandContext(t.Context(), root+shell.interpreter, root+entrypoint, "-c", `while read line; do echo "$line"; done </proc/$$/maps`)
	run.Env = []string{"LD_LIBRARY_PATH=" + root + libraryDir}
	maps := string(rt.Must(run.Output()))
	if !strings.Contains(maps, entrypoint) {
		t.Fatalf("it printed %q", maps)
	}
	for line := range strings.Lines(maps) {
		if strings.Contains(line, " r-xp ") && strings.Contains(line, "/") && !strings.Contains(line, "/"+rootName+"/") {
			t.Errorf("loaded from the host: %s", line)
		}
	}
}
