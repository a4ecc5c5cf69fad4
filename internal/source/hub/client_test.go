//go:build e2e

package hub_test

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/source/hub/hubtest"
	"github.com/slipway-ml/slipway/internal/transfer"
)

// hf runs the official client with none of the user's settings, and returns the path that it prints.
func hf(t *testing.T, h *hubtest.Hub, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "hf", append(args, "--quiet")...)
	cmd.Env = append(env, "PATH="+os.Getenv("PATH"), "HOME="+t.TempDir(), "HF_ENDPOINT="+h.URL,
		"HF_HUB_DISABLE_TELEMETRY=1", "HF_HUB_DISABLE_UPDATE_CHECK=1", "HF_HUB_DISABLE_XET=1",
		// Whatever else it might ask for ends at the stand-in.
		"HTTPS_PROXY="+h.URL)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("hf %s: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func wantModelIn(t *testing.T, dir string) {
	t.Helper()
	for _, name := range []string{"config.json", "onnx/model.bin"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(got, model()[name]) {
			t.Errorf("%s in %s: %d bytes, error %v", name, dir, len(got), err)
		}
	}
}

// chmodDirs returns the paths under root.
func chmodDirs(t *testing.T, root string, mode fs.FileMode) (paths string) {
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		paths += path + "\n"
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, mode)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestOfficialClientReadsTheCacheLayoutOffline(t *testing.T) {
	h, cache := hubtest.Start(t), t.TempDir()
	commit := h.Commit("org/model", "v1", model())
	engine := transfer.Engine{Source: laidOut{open(h.Credentials(""))}}
	listing, err := engine.Resolve(t.Context(), uri+":v1")
	if err == nil {
		_, err = engine.Fetch(t.Context(), transfer.Request{URI: uri + ":v1", Listing: listing}, cache, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	before := chmodDirs(t, cache, 0o555)
	defer chmodDirs(t, cache, 0o755)
	h.Requests()

	offline := []string{"HF_HUB_OFFLINE=1", "HF_HUB_CACHE=" + cache}
	wantModelIn(t, hf(t, h, offline, "download", "org/model"))
	wantModelIn(t, hf(t, h, offline, "download", "org/model", "--revision", "v1"))
	wantModelIn(t, filepath.Dir(hf(t, h, offline, "download", "org/model", "config.json", "--revision", commit)))
	if got := h.Requests(); len(got) > 0 {
		t.Errorf("the client asked for %+v", got)
	}
	// Modes do not stop root.
	if after := chmodDirs(t, cache, 0o555); after != before {
		t.Errorf("the client wrote to the tree:\n%s", after)
	}
}

func TestOfficialClientTakesTheStandInForAHub(t *testing.T) {
	h := start(t)
	h.Gate("org/model", "secret")
	wantModelIn(t, hf(t, h, []string{"HF_TOKEN=secret"}, "download", "org/model"))
}
