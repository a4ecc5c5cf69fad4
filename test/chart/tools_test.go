//go:build e2e

// Package chart tests the Helm chart, and Slipway as it installs it. docs/contributing.md says how to run it.
package chart

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/test/rig"
)

var (
	chartDir = filepath.Join(rig.Root(), "deploy", "chart")
	crdDir   = filepath.Join(chartDir, "files", "crds")
	// registry has a new prefix at each run, so that no node has an earlier image by the same name.
	registry = "http://" + os.Getenv("E2E_REGISTRY") + "/" + unique("chart")
)

func TestMain(m *testing.M) {
	if os.Getenv("E2E_KUBECONFIG") == "" || os.Getenv("E2E_REGISTRY") == "" {
		fmt.Fprintln(os.Stderr, "E2E_KUBECONFIG and E2E_REGISTRY must be set; see docs/contributing.md")
		os.Exit(1)
	}
	os.Exit(rig.Main(m))
}

func unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:6]) }

// try runs a program in the repository's root, as the cluster's administrator. The error has its standard error.
func try(stdin, program string, args ...string) (stdout string, err error) {
	cmd := exec.Command(program, args...)
	var out, log bytes.Buffer
	cmd.Dir, cmd.Env = rig.Root(), append(rig.Environ(), "KUBECONFIG="+os.Getenv("E2E_KUBECONFIG"))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &log
	if err := cmd.Run(); err != nil {
		return out.String(), fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, &out, &log)
	}
	return out.String(), nil
}

// run is like try, and fails the test on an error.
func run(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	out, err := try(stdin, program, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, "", "kubectl", args...)
}

// apply makes or changes the objects that the YAML describes.
func apply(t *testing.T, format string, args ...any) {
	t.Helper()
	// kubectl would take a leading brace for JSON.
	run(t, "---\n"+fmt.Sprintf(format, args...), "kubectl", "apply", "-f", "-")
}

// removeAtEnd deletes what kubectl's arguments name, and waits until it is gone.
func removeAtEnd(t *testing.T, args ...string) {
	t.Cleanup(func() {
		if _, err := try("", "kubectl", append([]string{"delete", "--ignore-not-found", "--timeout=3m"}, args...)...); err != nil {
			t.Error(err)
		}
	})
}

// eventually suits conditions that take a program to check, and a cluster's time to come true.
func eventually(t *testing.T, what string, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(3 * time.Minute)
	for err := condition(); err != nil; err = condition() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s: %v", what, err)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// offerVolume stands in for a provisioner: it makes a volume for one claim, from a directory that it returns.
func offerVolume(t *testing.T, namespace, claim, class string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	// The kubelet gives no host directory to a pod's fsGroup.
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	name := namespace + "-" + claim
	apply(t, `{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {storageClassName: %q, hostPath: {path: %q},
  accessModes: [ReadWriteOnce, ReadWriteMany], capacity: {storage: 100Gi}, claimRef: {namespace: %s, name: %s}}}`, name, class, dir, namespace, claim)
	// It goes once its claim has.
	removeAtEnd(t, "persistentvolume", name, "--wait=false")
	return dir
}

// pushImages returns the images' references.
var pushImages = sync.OnceValues(func() (string, error) {
	return try("", "make", "--no-print-directory", "images", "REGISTRY="+registry)
})

func hasCRDs(t *testing.T) bool {
	t.Helper()
	return kubectl(t, "get", "--ignore-not-found", "-o", "name", "-f", crdDir) != ""
}

// crds counts the tests that need the definitions, so that the last one removes them.
var crds struct {
	sync.Mutex
	users int
	ours  bool
}

// needCRDs is for installations that, as second ones do, leave them to another.
func needCRDs(t *testing.T) {
	t.Helper()
	crds.Lock()
	defer crds.Unlock()
	if crds.users == 0 {
		if crds.ours = !hasCRDs(t); crds.ours {
			kubectl(t, "apply", "--server-side", "-f", crdDir)
			eventually(t, "the definitions to be served", func() error {
				_, err := try("", "kubectl", "get", "modelservices", "-A")
				return err
			})
		}
	}
	crds.users++
	t.Cleanup(func() {
		crds.Lock()
		defer crds.Unlock()
		if crds.users--; crds.users == 0 && crds.ours {
			kubectl(t, "delete", "--timeout=1m", "-f", crdDir)
		}
	})
}
